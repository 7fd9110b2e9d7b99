"""The flags of a fit, which follow from the declarations in `qstat.imputation.options`."""

import argparse
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

from qstat.cli import reading, rules
from qstat.imputation.options import DECLARATIONS, Declaration


class _Form(NamedTuple):
    """How one kind of option is typed, and how that becomes its value for a table."""

    arguments: dict[str, Any]
    value: Callable[[Any, Any], Any] = lambda given, table: given


_SEVERAL = {"nargs": "+", "action": "extend"}
_FORMS = {
    "choice": _Form({}),
    "count": _Form({"type": int, "metavar": "N"}),
    "seed": _Form({"type": int, "metavar": "SEED"}),
    "switch": _Form({"action": argparse.BooleanOptionalAction}),
    "columns": _Form({"metavar": "COLUMN", **_SEVERAL}, reading.names),
    "column": _Form({"metavar": "COLUMN"}),
    "grouping": _Form(
        {"metavar": "COLUMN", **_SEVERAL}, lambda given, table: given and reading.names(given, table)
    ),
    "ranges": _Form({"metavar": "COLUMN=LOW:HIGH", **_SEVERAL}, rules.ranges),
    "expressions": _Form({"metavar": "COLUMN=FORMULA", **_SEVERAL}, rules.expressions),
    "lists": _Form({"metavar": "COLUMN=A,B", **_SEVERAL}, rules.lists),
    "conditions": _Form({"metavar": "COLUMN=CONDITION[:VALUE]", **_SEVERAL}, rules.conditions),
}


def _flagged() -> Iterator[tuple[str, str, Declaration]]:
    """Each option that has a flag, with the flag's name among the parsed arguments."""
    for name, declaration in DECLARATIONS.items():
        if declaration.flag is not None:
            yield name, declaration.flag.lstrip("-") or name, declaration


# What --model cannot be used with.
FITTING = ("rules", *(attribute for name, attribute, _ in _flagged() if name != "n_jobs"))


def add_arguments(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("the fit")
    for _, attribute, declaration in _flagged():
        summary = "; ".join(filter(None, [", ".join(declaration.choices), declaration.summary]))
        group.add_argument(
            "--" + attribute.replace("_", "-"), help=summary, **_FORMS[declaration.kind].arguments
        )
    group.add_argument(
        "--rules", metavar="FILE", help="a TOML file of rules; a flag overrides it for its column"
    )
    group.add_argument(
        "--no-clusters", dest="clusters", action="store_const", const=False, help="treat rows as independent"
    )


def given(arguments: argparse.Namespace, table: Any) -> dict[str, Any]:
    """The options that were typed, under their Python names."""
    flags = {
        name: _FORMS[declaration.kind].value(typed, table)
        for name, attribute, declaration in _flagged()
        if (typed := getattr(arguments, attribute)) is not None
    }
    return rules.with_file(arguments.rules, flags) if arguments.rules else flags
