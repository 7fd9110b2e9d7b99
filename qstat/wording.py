"""The parts of a message that depend on who reads it: R has its own names for things."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any, SupportsIndex


@dataclass(frozen=True)
class Dialect:
    """How one interface spells things. What it leaves out is spelt as in Python."""

    options: Mapping[str, str] = field(default_factory=dict)
    functions: Mapping[str, str] = field(default_factory=dict)
    constants: Mapping[str, str] = field(default_factory=dict)
    equals: str = "="
    rows: Sequence[object] | None = None  # what the user calls each row that Python was given
    installs: Mapping[str, str] = field(default_factory=dict)  # the command for each extra
    column_codes: Callable[[str, object, list[object]], str] | None = None  # as `codes_setting`
    column_rule: Callable[[str, object, Any], str] | None = None  # as `rule_setting`
    settings: Mapping[str, str] = field(default_factory=dict)  # whole ones, by their Python spelling


# One for the process and not for each thread, so that a job's threads word their errors alike.
_dialect = Dialect()


@contextmanager
def speaking(dialect: Dialect) -> Iterator[None]:
    global _dialect
    before, _dialect = _dialect, dialect
    try:
        yield
    finally:
        _dialect = before


def option_name(name: str) -> str:
    """`max_iter`, or in R `maxit`."""
    return _dialect.options.get(name, name)


def function_name(name: str) -> str:
    """`qstat.impute`, or in R `dpp_impute()`."""
    return _dialect.functions.get(name, f"qstat.{name}")


def literal(value: object) -> str:
    """`None`, or in R `NULL`."""
    return _dialect.constants.get(repr(value), repr(value))


def setting(name: str, value: object) -> str:
    """`learn_link=False`, or in R `learn_link = FALSE`."""
    own = _dialect.settings.get(f"{name}={value!r}")
    return own or f"{option_name(name)}{_dialect.equals}{literal(value)}"


def codes_setting(name: str, column: object, codes: Sequence[object]) -> str:
    """`na={'weight': [999]}`, in R `na = list('weight' = c(999))`, and in the command `--na weight=999`."""
    if _dialect.column_codes:
        return _dialect.column_codes(option_name(name), column, list(codes))
    return setting(name, {column: list(codes)})


def rule_setting(name: str, column: object, value: Any) -> str:
    """`derived={'a': 'b + c'}`, in R `derived = list(a = ~ b + c)`, and in the command `--derived 'a=b + c'`."""
    if _dialect.column_rule:
        return _dialect.column_rule(option_name(name), column, value)
    return setting(name, {column: value})


def row_name(position: SupportsIndex) -> str:
    """`row 3` for position 2, or the row's own name where R has dropped others before it."""
    return f"row {int(position) + 1 if _dialect.rows is None else _dialect.rows[int(position)]}"


def own_install_command(extra: str) -> str | None:
    """The interface's command for an extra, where it has no use for pip's."""
    return _dialect.installs.get(extra)
