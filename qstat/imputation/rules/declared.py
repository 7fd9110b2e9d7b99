"""The rules that the options state, and the refusal of any that cannot hold."""

from collections.abc import Hashable, Iterator, Mapping
from numbers import Real
from typing import Any

import numpy as np

from qstat.arrays import Bools, Floats
from qstat.errors import InputError, unknown
from qstat.imputation.options import Options
from qstat.imputation.rules.laws import columns_in, naming, value_of
from qstat.imputation.rules.propagation import narrow
from qstat.imputation.rules.reading import written_level
from qstat.imputation.rules.rule import Rule
from qstat.imputation.rules.rulebook import Known, Rulebook
from qstat.tables import Schema
from qstat.tables.column import listing, spell
from qstat.wording import option_name, row_name, rule_setting


def position_of(schema: Schema, name: Hashable, option: str) -> int:
    """Among the modelled columns."""
    names = [column.name for column in schema.modelled]
    if name in names:
        return names.index(name)
    for column in schema.columns:
        if column.name == name:
            raise InputError(
                f"`{option_name(option)}` names {name!r}, which is not modelled: {column.reason}."
            )
    raise unknown(f"column in `{option_name(option)}`:", name, names)


def by_column(schema: Schema, options: Options, option: str, example: Any) -> Iterator[tuple[int, Any]]:
    given = getattr(options, option)
    if given is not None and not isinstance(given, Mapping):
        raise InputError(f"Give `{option}` by column, as in {rule_setting(option, *example)}, not {given!r}.")
    return ((position_of(schema, name, option), value) for name, value in (given or {}).items())


def constant_ends(bounds: Any) -> Any:
    """`bounds` as a schema takes them: an end that is an expression is left open."""
    if not isinstance(bounds, Mapping):
        return bounds
    return {
        name: [None if _is_expression(end) else end for end in ends]
        if isinstance(ends, tuple | list)
        else ends
        for name, ends in bounds.items()
    }


def _is_expression(end: Any) -> bool:
    try:
        return isinstance(end, str) and float(end) is None
    except ValueError:
        return True


def declared_rules(schema: Schema, options: Options) -> list[Rule]:
    rules = []
    for column, text in by_column(schema, options, "derived", ("bmi", "weight / height**2")):
        rules.append(Rule("derived", column, _text(text, schema, column)))
    for column, given in by_column(schema, options, "only_if", ("cigarettes", "smoker == 'yes'")):
        condition, otherwise = given if isinstance(given, tuple | list) and len(given) == 2 else (given, None)
        value = None if otherwise is None else written_level(otherwise)
        rules.append(Rule("only_if", column, _text(condition, schema, column), value))
    for column, described in enumerate(schema.modelled):
        for kind, end in zip(("low", "high"), (options.bounds or {}).get(described.name, ()), strict=False):
            if _is_expression(end):
                rules.append(Rule(kind, column, end))
            elif end is not None and np.isfinite(float(end)):
                rules.append(Rule(kind, column, spell(float(end))))
    return rules


def rule_options(book: Rulebook) -> dict[str, dict[Hashable, Any]]:
    """The options that declare the rules which were declared."""
    columns = book.schema.modelled
    options: dict[str, dict[Hashable, Any]] = {"derived": {}, "only_if": {}}
    options["bounds"] = {column.name: (None, None) for column in columns if column.bounded}
    for rule in book.rules:
        given, name = options[rule.option], columns[rule.column].name
        if rule.option == "bounds" and not rule.found:
            given[name] = tuple(b if a is None else a for a, b in zip(rule.value, given[name], strict=True))
        elif not rule.found:
            given[name] = rule.value
    return options


def _text(expression: Any, schema: Schema, column: int) -> str:
    if isinstance(expression, Real):
        return str(expression)
    if not isinstance(expression, str):
        name = schema.modelled[column].name
        raise InputError(f"The rule for {name!r} must be an expression written as text, not {expression!r}.")
    return expression


def refuse_unsolvable(book: Rulebook) -> None:
    """Rules that no row at all can obey."""
    blank = np.full((len(book.steps), 1), np.nan)
    for law in book.laws:
        if not columns_in(law.claim) and law.rule.leaves_blank and not value_of(law.claim, blank):
            with naming(law.rule, book.schema):
                raise InputError("It has no solution: its condition is never true.")
    # Supposing that each column is observed tests whether it can ever apply.
    for observed in (None, *book.applies):
        marks = (np.arange(len(blank)) == observed)[:, np.newaxis]
        _refuse_conflict(book, Known(blank, marks), np.ones_like(marks), in_rows=False)


def refuse_unsolvable_rows(book: Rulebook, values: Floats, limits: dict[int, Floats], cells: Bools) -> None:
    """`cells` has the (columns, rows) to fill."""
    if not all(rule.found for rule in book.rules):
        _refuse_conflict(book, Known.of(values, limits), cells, in_rows=True)


def _refuse_conflict(book: Rulebook, known: Known, cells: Bools, *, in_rows: bool) -> None:
    laws = [law for law in book.laws if not law.rule.found]
    rows = np.flatnonzero(cells[sorted({column for law in laws for column in law.columns})].any(axis=0))
    if not len(rows):
        return
    laws += laws[::-1]
    for law, conflict in zip(laws, narrow(laws, known, rows, book.possible)[1], strict=True):
        blank = [column for column in law.columns if (conflict & cells[column, rows]).any()]
        if not blank:
            continue
        others = {id(other): other.rule for j in blank for other in book.own[j] if other is not law}
        spelled = [book.spelled(rule) for rule in others.values() if not rule.found]
        beside = f" beside {', '.join(spelled[:4])}" * bool(spelled)
        stuck = rows[conflict & cells[np.ix_(blank, rows)].any(axis=0)]
        names = listing(book.schema.modelled[j].name for j in blank if cells[j, stuck[0]])
        with naming(law.rule, book.schema):
            if not in_rows:
                raise InputError(f"It has no solution{beside}.")
            count = f" ({len(stuck):,} rows in all)" * (len(stuck) > 1)
            raise InputError(
                f"It has no solution in {row_name(stuck[0])}{count}{beside}: the observed cells leave no lawful "
                f"value for {names}. Correct the row, or loosen the rule."
            )
