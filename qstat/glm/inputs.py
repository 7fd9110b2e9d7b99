"""The arguments of `fit` and `predict`, checked and turned into arrays."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
from sklearn.utils.validation import check_array, column_or_1d

from qstat.arrays import Floats, Ints
from qstat.errors import InputError
from qstat.glm.coded_values import check_predictors, refuse_missing_codes
from qstat.glm.columns import Columns, as_categories, as_numbers, refuse_blanks
from qstat.glm.design import Design
from qstat.glm.expressions import evaluate
from qstat.glm.families import Family
from qstat.glm.matrix import ModelMatrix
from qstat.glm.problem import Problem
from qstat.tables.column import Labels, listing, spell
from qstat.tables.roles import infer_column
from qstat.wording import row_name, setting

_NEUTRAL = {"exposure": 1, "offset": 0}


def open_table(table: Any, least_rows: int) -> tuple[Columns, Floats | None]:
    """The columns, and for an array of numbers, the array too: it is its own model matrix."""
    if hasattr(table, "columns"):
        columns, array = Columns(table), None
    else:
        ready = type(table) is np.ndarray and table.dtype == float and table.ndim == 2 and table.shape[1]
        array = (
            table if ready else check_array(table, dtype=float, ensure_all_finite=False, ensure_min_samples=0)
        )
        columns = Columns(array)
        if not np.isfinite(array.sum()):
            for name, values in zip(columns.names, array.T, strict=True):
                refuse_blanks(name, values)
    if columns.n_rows < least_rows:
        raise InputError(
            f"A fit needs at least {least_rows} rows, and the table has {columns.n_rows} sample(s)."
        )
    return columns, array


@dataclass
class Encoding:
    """How a fitted model reads a table."""

    design: Design
    by_name: bool
    """Whether new tables are matched by column name, or else by position."""
    named_arguments: dict[str, str] = field(default_factory=dict)
    """The columns that held the exposure and offset, where those were given by name."""
    outcome_levels: list[str | float] = field(default_factory=list)
    valued_arguments: list[str] = field(default_factory=list)
    """Which of the exposure and offset were given as values, and so must be given again for new rows."""

    @classmethod
    def learn(
        cls,
        columns: Columns,
        formula: str | None,
        intercept: bool,
        arguments: dict[str, Any],
        shrunk: bool = False,
    ) -> tuple["Encoding", bool]:
        """Also says whether there is an intercept. Columns that `arguments` name are not predictors."""
        named = {role: given for role, given in arguments.items() if isinstance(given, str)}
        if formula is None:
            names = [name for name in columns.names if name not in named.values()]
            design = Design.of_columns(columns, names, intercept)
        else:
            from qstat.glm.formula import parse_formula  # formulaic is slow to load.

            design, intercept = parse_formula(
                formula if intercept else f"{formula} - 1", columns, named.values()
            )
        if shrunk and not any(map(design.only_categories, design.terms)):
            raise InputError(
                "penalty shrinks the levels of categories, and this model has none. Give such a column as text or "
                "as a categorical type, and not as numbers or indicators."
            )
        kept = {role: named[role] for role in _NEUTRAL if role in named}
        valued = [
            role
            for role, neutral in _NEUTRAL.items()
            if role not in named
            and (given := arguments.get(role)) is not None
            and np.any(np.asarray(given) != neutral)
        ]
        if columns.named:
            check_predictors(design.factors, columns)
        by_name = columns.named or formula is not None
        return cls(design.with_every_level() if shrunk else design, by_name, kept, [], valued), intercept

    def matrix(self, columns: Columns, array: Floats | None) -> ModelMatrix:
        factors = self.design.factors
        numbers_only = all(factor.kind == "number" for factor in factors) and self.design.outcome is None
        if array is not None and numbers_only and array.shape[1] == len(factors):
            return ModelMatrix.of_array(array)
        return self.design.matrix(columns)

    def open(self, table: Any) -> tuple[Columns, ModelMatrix]:
        """New rows, and their model matrix."""
        columns, array = open_table(table, 0)
        if self.design.outcome is None and not (self.by_name and columns.named):
            names = [factor.name for factor in self.design.factors]
            if columns.width != len(names):
                raise InputError(
                    f"X has {columns.width} features, but QGLM is expecting {len(names)} features as input."
                )
            columns = Columns(table if array is None else array, names)
        return columns, self.matrix(columns, array)

    def offset(self, columns: Columns, family: Family, exposure: Any, offset: Any) -> Floats:
        """The sum of log exposure, the offset and the formula's offsets."""
        total, years = self._offsets(columns, offset), self._exposure(columns, family, exposure)
        return total if years is None else total + np.log(years)

    def problem(
        self,
        columns: Columns,
        family: Family,
        y: Any,
        exposure: Any,
        weights: Any,
        offset: Any,
        learn: bool = False,
    ) -> Problem:
        return Problem.of(
            family,
            self.outcome(columns, y, family, learn),
            read_weights(columns, weights),
            self._offsets(columns, offset),
            self._exposure(columns, family, exposure),
        )

    def _offsets(self, columns: Columns, offset: Any) -> Floats:
        total = np.zeros(columns.n_rows)
        for factor in self.design.offsets:
            total += factor.numbers(columns)
        values = self._argument(columns, "offset", offset)
        return total if values is None else total + values

    def _exposure(self, columns: Columns, family: Family, exposure: Any) -> Floats | None:
        values = self._argument(columns, "exposure", exposure)
        if values is not None and family.link_name != "log":
            raise InputError(
                f"Exposure needs the log link, not {family.link_name}. Give binomial trials as the "
                "weight, or give an offset on the link's scale."
            )
        if values is not None and (values <= 0).any():
            row = int(np.argmax(values <= 0))
            raise InputError(f"Exposure must be above 0, but it is {values[row]:g} in {row_name(row)}.")
        return values

    def _argument(self, columns: Columns, role: str, given: Any) -> Floats | None:
        if given is None and role in self.valued_arguments:
            raise InputError(
                f"The model was fitted with values of {role}, so these rows need theirs: give {role}=..., or "
                f"{setting(role, _NEUTRAL[role])} to leave it out. For cross-validation, keep it in the table and "
                f"fit with its column's name, as in {setting(role, 'years')}; each row then brings its own."
            )
        if given is None and (given := self.named_arguments.get(role)) not in (None, *columns.names):
            raise InputError(
                f"The model takes its {role} from the column {given!r}, which these rows lack. "
                f"Add it, or give {setting(role, _NEUTRAL[role])}."
            )
        return None if given is None else as_numbers(role, columns.per_row(role, given))

    def outcome(self, columns: Columns, y: Any, family: Family | None, learn: bool = False) -> Floats:
        """With `learn`, a binomial outcome may have two labels, of which the second counts as 1."""
        if y is None and self.design.outcome is not None:
            name = self.design.outcome.name
            cells = evaluate(self.design.outcome.tree, columns, name)
        elif y is None:
            raise InputError("QGLM requires y to be passed, but the target y is None. Give y or a formula.")
        else:
            name = y if isinstance(y, str) else str(getattr(y, "name", None) or "y")
            flat = isinstance(y, str) or getattr(y, "ndim", 0) == 1
            if isinstance(y, pd.DataFrame) and len(y) == columns.n_rows:
                columns.check_index(name, y.index)
            cells = columns.per_row(name, y if flat else column_or_1d(y, warn=True))
        if learn and family is not None and family.proportions and isinstance(cells, Labels):
            self.outcome_levels = _two_levels(name, cells)
        values = self._events(name, cells) if self.outcome_levels else as_numbers(name, cells)
        if learn and columns.named:
            refuse_missing_codes(name, values, columns, counts=True)
        if family is not None:
            family.check_outcome(values, name)
        return values

    def _events(self, name: str, cells: Floats | Labels) -> Floats:
        labels = as_categories(name, cells)
        known = {spell(level): float(code) for code, level in enumerate(self.outcome_levels)}
        values = np.array([known.get(spell(label), -1) for label in labels.labels])[labels.codes]
        if (values < 0).any():
            raise InputError(f"{name!r} is neither of {listing(known)} in {row_name(values.argmin())}.")
        return values


def _two_levels(name: str, cells: Labels) -> list[str | float]:
    if all(isinstance(label, bool) for label in cells.labels):
        return []
    found = infer_column(name, cells, categorical=True, number=False).levels
    levels = [level if isinstance(level, int | float) else spell(level) for level in found]
    if len(levels) != 2:
        raise InputError(f"A binomial outcome needs two labels, but {name!r} has {listing(levels)}.")
    return levels


def read_weights(columns: Columns, given: Any) -> Floats:
    if given is None:
        return np.ones(columns.n_rows)
    weights = as_numbers("sample_weight", columns.per_row("sample_weight", given))
    if (weights < 0).any():
        row = int(np.argmax(weights < 0))
        raise InputError(f"A weight cannot be negative, but it is {weights[row]:g} in {row_name(row)}.")
    if not weights.any():
        raise InputError("Every sample weight is zero.")
    return weights


def read_clusters(columns: Columns, given: Any, rows: Any) -> Ints | None:
    """The cluster of each of `rows`, numbered from 0."""
    if given is None:
        return None
    codes = as_categories("clusters", columns.per_row("clusters", given)).codes[rows]
    distinct, clusters = np.unique(codes, return_inverse=True)
    if len(distinct) < 2:
        raise InputError("Cluster-robust standard errors need at least two clusters.")
    return clusters


def describe_features(model: Any, encoding: Encoding) -> None:
    """Set the attributes by which scikit-learn knows a model's inputs."""
    model.n_features_in_ = len(encoding.design.factors)
    vars(model).pop("feature_names_in_", None)
    if encoding.by_name:
        model.feature_names_in_ = np.array([factor.name for factor in encoding.design.factors], dtype=object)
