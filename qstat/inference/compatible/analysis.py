"""The options `analysis` and `survival`, read against a table's columns."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from qstat.arrays import Floats
from qstat.errors import InputError
from qstat.expressions import leaves
from qstat.glm.columns import Columns
from qstat.glm.design import Design
from qstat.glm.factors import Factor
from qstat.glm.formula import parse_formula
from qstat.tables import Schema
from qstat.tables.column import Labels, listing

_SURV = re.compile(r"\s*Surv\(\s*(`[^`]+`|[^,]+?)\s*,\s*(.+?)\s*\)\s*", re.DOTALL)
_NATURAL = re.compile(r"\bns\(([^,]+),\s*(?:df\s*=\s*)?(\d+)\s*\)")
_MOST_TERMS = 500


class EncodedColumns(Columns):
    """The engine's values as a formula reads them. `values` has an array for each modelled column in use."""

    def __init__(self, schema: Schema, values: Floats | Mapping[int, Floats], n_rows: int) -> None:
        self.schema, self.values, self.n_rows, self.named, self.attrs = schema, values, n_rows, True, {}
        self.names = [formula_name(schema, column.name) for column in schema.modelled]

    def __getitem__(self, name: str) -> Floats | Labels:
        place = self.place(name)
        values, levels = self.values[place], self.schema.modelled[place].levels
        return Labels(values.astype(np.intp), list(levels), declared=True) if levels else values

    def place(self, name: str) -> int:
        if name not in self.names:
            raise self.absent(name)
        return self.names.index(name)

    def used_by(self, factors: Iterable[Factor]) -> list[int]:
        return sorted({self.place(leaf[1]) for factor in factors for leaf in leaves(factor.tree)})

    def absent(self, name: str) -> InputError:
        for column in self.schema.columns:
            if formula_name(self.schema, column.name) == name:
                return InputError(
                    f"The analysis uses {name!r}, which is not modelled: {column.reason}. Leave it out of the "
                    "formula, or name it under `categorical` if it holds codes or `bounds` if it holds numbers."
                )
        return super().absent(name)


def formula_name(schema: Schema, name: Any) -> str:
    return str(name) if schema.named else f"x{name}"


@dataclass(frozen=True)
class Analysis:
    family: str  # "linear", "logistic" or "cox"
    outcome: Factor  # for Cox, the event
    time: Factor | None
    design: Design | None  # None for a Cox model of every other column
    example: EncodedColumns  # the table, with each column's observed values repeated into its blanks

    @property
    def outcomes(self) -> list[int]:
        return self.example.used_by(filter(None, [self.outcome, self.time]))

    @property
    def stated_numbers(self) -> set[int]:
        """The columns that a formula reads as quantities, and never as levels."""
        factors = [*self.design.factors, self.outcome] if self.design else []
        levelled = self.example.used_by(factor for factor in factors if factor.kind == "category")
        return set(self.example.used_by(factors)) - set(levelled)

    @property
    def stated_columns(self) -> list[int]:
        return self.example.used_by([*self.design.factors, self.outcome]) if self.design else []

    def response_of(self, values: Floats) -> Floats:
        """For these values of a linear outcome's column."""
        return self.response(EncodedColumns(self.example.schema, {self.outcomes[0]: values}, len(values)))

    def response(self, columns: EncodedColumns) -> Floats:
        return self.outcome.numbers(columns)


def read_analysis(schema: Schema, values: Floats, formula: Any, survival: Any) -> Analysis:
    """`values` is (modelled columns, rows), with NaN for blanks."""
    filled = values.copy()
    for column in filled:
        blank = np.isnan(column)
        column[blank] = np.resize(column[~blank], blank.sum())
    columns = EncodedColumns(schema, filled, values.shape[1])
    if formula is not None and (not isinstance(formula, str) or "~" not in formula):
        raise InputError(f"`analysis` is a formula such as 'y ~ arm * subgroup', not {formula!r}.")
    left, _, right = _NATURAL.sub(_as_cubic, formula or "").partition("~")
    if stated := _SURV.fullmatch(left):
        survival = [re.sub(r"^`([^`]+)`$", r"\1", part) for part in stated.groups()]
    elif survival is None:
        return _regression(f"{left}~{right}", columns)
    time, event = _survival(survival, columns)
    analysis = Analysis("cox", event, time, None, columns)
    names = [columns.names[place] for place in analysis.outcomes]
    if not stated and left.strip(" `") not in ("", *names):
        raise InputError(
            f"With `survival` the analysis is a Cox model, and {left.strip()!r} is not its outcome. "
            "Leave the left of ~ empty, or drop `survival`."
        )
    if formula is None:
        return analysis
    return _with_terms(analysis, parse_formula(f"`{time.name}` ~ {right}", columns, names)[0])


def _as_cubic(natural: re.Match[str]) -> str:
    """A natural spline is one of the cubic splines with its knots."""
    return f"bs({natural[1]}, df={int(natural[2]) + 2})"


def _regression(formula: str, columns: EncodedColumns) -> Analysis:
    design = parse_formula(formula, columns, ())[0]
    assert design.outcome is not None
    outcome, used = design.outcome, columns.used_by([design.outcome])
    if len(used) != 1:
        raise InputError(
            f"The outcome {outcome.name} must come from one column. Compute it as a column, and name that column."
        )
    levels = columns.schema.modelled[used[0]].levels
    if outcome.tree[0] == "column" and any(isinstance(level, str) for level in levels):
        if len(levels) > 2:
            raise InputError(
                f"The outcome {outcome.name!r} has {len(levels)} levels, and `analysis` takes a linear, logistic or "
                f"Cox model. State one level against the others, as in I({outcome.name} == {levels[-1]!r})."
            )
        outcome = replace(outcome, tree=["is", outcome.tree[1], str(levels[-1])])
    distinct = np.unique(outcome.numbers(columns))
    if len(distinct) < 2:
        raise InputError(f"The outcome {outcome.name} of the analysis has only one value.")
    if len(distinct) == 2:
        outcome = replace(outcome, tree=["greater", outcome.tree, ["number", distinct.mean()]])
    return _with_terms(
        Analysis("logistic" if len(distinct) == 2 else "linear", outcome, None, None, columns), design
    )


def _with_terms(analysis: Analysis, design: Design) -> Analysis:
    # An offset is a term whose coefficient the data will put near 1.
    added = range(len(design.factors), len(design.factors) + len(design.offsets))
    blocks, terms = [[(i, False)] for i in added], [[i] for i in added]
    design = Design(
        [*map(_unbounded, design.factors), *design.offsets], design.blocks + blocks, design.terms + terms
    )
    columns = analysis.example
    if both := set(analysis.outcomes) & set(columns.used_by(design.factors)):
        raise InputError(f"{listing(columns.names[j] for j in both)} is on both sides of the analysis.")
    if not 0 < len(design.names) <= _MOST_TERMS:
        raise InputError(f"The analysis needs from 1 to {_MOST_TERMS} terms, and has {len(design.names):,}.")
    return replace(analysis, design=design)


def _unbounded(factor: Factor) -> Factor:
    """A spline whose end pieces go on past the observed values, as they will in a fit to the filled table."""
    if factor.kind != "spline":
        return factor
    knots = factor.constants["knots"]
    moved = knots + np.ptp(knots) / 2 * ((knots == knots[-1]).astype(float) - (knots == knots[0]))
    return replace(factor, constants=factor.constants | {"knots": moved})


def _survival(given: Any, columns: EncodedColumns) -> tuple[Factor, Factor]:
    if not isinstance(given, tuple | list) or len(given) != 2:
        raise InputError(f"`survival` names two columns, the time and then the event, not {given!r}.")
    time, event = (name if isinstance(name, str) else formula_name(columns.schema, name) for name in given)
    follow_up = Factor(time, ["column", time])
    if follow_up.numbers(columns).min() < 0:
        raise InputError(f"The time {time!r} of `survival` has negative values.")
    if event not in columns.names and re.search("[=<>]", event):
        marks = parse_formula(f"I({event}) ~ 1", columns, ())[0].outcome
        assert marks is not None
    else:
        marks = _event_column(event, columns)
    happened = marks.numbers(columns)
    if not np.isin(happened, (0, 1)).all() or not happened.any():
        raise InputError(f"The event {event!r} of `survival` must be true in some rows, and else false.")
    return follow_up, marks


def _event_column(name: str, columns: EncodedColumns) -> Factor:
    """Codes such as 1 and 2 are not guessed: R reads 2 as the event, and many files use it for "no"."""
    cells = columns[name]
    labels = cells.labels if isinstance(cells, Labels) else np.unique(cells).tolist()
    if all(label in (0, 1) for label in labels):
        return Factor(name, ["column", name])
    if sorted(str(label).lower() for label in labels) in (["no", "yes"], ["false", "true"], ["n", "y"]):
        return Factor(name, ["is", name, max(labels, key=str.lower)])
    example = f"{name} == {labels[-1]!r}"
    raise InputError(
        f"The event {name!r} of `survival` is not 0 or 1, but {listing(labels, 4)}. Give the time first, and say "
        f"which value is the event, as in {example!r}."
    )
