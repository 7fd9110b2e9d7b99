"""The flags of `qstatkit impute` that only multiple imputation has."""

import argparse
from typing import Any

from qstat.cli import reading, rules
from qstat.errors import InputError

_NAMES = ("analysis", "survival", "outcome", "reference", "strategy", "shift")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("with --m").add_argument
    several: dict[str, Any] = {"nargs": "+", "action": "extend"}
    add("--analysis", metavar="F", help='the model that you will fit, such as "y ~ arm * subgroup"')
    add("--survival", nargs=2, metavar=("TIME", "EVENT"), help="the columns of a survival outcome")
    add(
        "--outcome",
        metavar="COLUMN",
        help="a trial's repeated outcome, or its columns in order; needs --by",
        **several,
    )
    add("--reference", metavar="ARM", help="the arm that dropouts come to resemble")
    add("--strategy", help="mar, jump-to-reference, copy-reference, copy-increments, or a column of these")
    add("--shift", metavar="COLUMN=AMOUNT", help="add a number or an expression to the fills", **several)


def check(options: argparse.Namespace) -> None:
    for name in _NAMES if options.m is None else ():
        if getattr(options, name) is not None:
            raise InputError(f"--{name} is for multiple imputation, so it needs --m.")


def given(options: argparse.Namespace, table: Any) -> dict[str, Any]:
    found = {name: typed for name in _NAMES if (typed := getattr(options, name)) is not None}
    if options.outcome:
        names = reading.names(options.outcome, table)
        found["outcome"] = names if len(names) > 1 else names[0]
    if options.shift:
        found["shift"] = dict(
            rules.named(each, table, "--shift", "COLUMN=AMOUNT, such as score=2") for each in options.shift
        )
    return found
