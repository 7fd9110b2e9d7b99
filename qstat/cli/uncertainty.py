"""The flags of `qstatkit impute` that say how sure each fill is."""

import argparse
from typing import Any

from qstat.cli import reading
from qstat.errors import InputError, check_count

_FLAGS = ("intervals", "probabilities", "draws")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("how sure each fill is").add_argument
    add(
        "--intervals",
        nargs="?",
        const=0.9,
        type=float,
        metavar="LEVEL",
        help="add COLUMN_low and COLUMN_high, which hold a blank's true value with this chance (default: 0.9)",
    )
    add(
        "--probabilities",
        nargs="*",
        metavar="COLUMN",
        help="add COLUMN_LABEL, the chance of each label of these categories (default: all)",
    )
    add(
        "--draws", type=int, metavar="M", help="write M draws of the blanks from one model, stacked as by --m"
    )


def asked(options: argparse.Namespace) -> list[str]:
    return [f"--{name}" for name in _FLAGS if getattr(options, name) is not None]


def check(options: argparse.Namespace, *, is_folder: bool) -> None:
    if not (flags := asked(options)):
        return
    from qstat.imputation.uncertainty import check_level, paper_refusal

    if options.m is not None:
        raise InputError(f"{flags[0]} asks one fitted model, so it cannot be used with --m.")
    if is_folder:
        raise InputError(
            f"A Parquet folder is written back with its own rows and columns, and {flags[0]} adds more. Give one "
            "file, or in Python give the imputer a Dask DataFrame."
        )
    if options.draws is not None:
        check_count("--draws", options.draws)
        if len(flags) > 1:
            raise InputError(f"--draws writes stacked tables, so it cannot be used with {flags[0]}.")
    elif options.paper:
        raise paper_refusal()
    if options.intervals is not None:
        check_level(options.intervals)


def draws(options: argparse.Namespace, model: Any, table: Any) -> list[Any]:
    from qstat.imputation import uncertainty

    seeds = uncertainty.seeds_for(options.draws, options.seed)
    fills = uncertainty.draws(model, table, seeds, n_jobs=options.threads, warn=False)
    return [fills.written_into(table, number, warn=False) for number in range(fills.m)]


def with_added_columns(options: argparse.Namespace, model: Any, table: Any, filled: Any) -> Any:
    """A saved model always adds the same columns. A new fit adds them for the columns that have blanks."""
    if not asked(options):
        return filled
    import pandas as pd

    from qstat.imputation import uncertainty
    from qstat.imputation.uncertainty.answers import has_order
    from qstat.imputation.uncertainty.tables import level_label

    columns = {
        j: column for j, column in enumerate(model.schema.modelled) if options.model or model.n_blank[j]
    }
    added: list[tuple[str, Any]] = []
    if options.intervals is not None:
        fills = uncertainty.intervals(model, table, options.intervals, n_jobs=options.threads, warn=False)
        ends = {end: fills.written_into(table, k, warn=False) for k, end in enumerate(("low", "high"))}
        added += [
            (f"{column.name}_{end}", own[column.name].where(fills.cells[:, j]))
            for j, column in columns.items()
            for end, own in ends.items()
            if has_order(column)
        ]
    if options.probabilities is not None:
        named: list[Any] = reading.names(options.probabilities, table)
        for name in named or [None]:
            levels, chances = uncertainty.probabilities(
                model, table, name, n_jobs=options.threads, warn=False
            )
            shown = named or [column.name for column in columns.values()]
            pairs = zip(levels, chances.T.round(4), strict=True)
            added += [(level_label(*level), own) for level, own in pairs if level[0] in shown]
    names = pd.Index([*filled.columns, *(name for name, _ in added)])
    if names.has_duplicates:
        raise InputError(
            f"The output would have two columns named {names[names.duplicated()][0]!r}. Rename one."
        )
    return pd.concat([filled, pd.DataFrame(dict(added), filled.index)], axis=1)
