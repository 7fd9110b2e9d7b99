"""`qstatkit impute`: fill the blanks of a file."""

import argparse
from pathlib import Path
from typing import Any

from qstat.cli import backend, cluster, reading
from qstat.cli.checks import check_outputs, refuse_beside_model
from qstat.errors import InputError, require

_FITTING = ("method", "paper", "m", "save", "exclude", "categorical", "bounds", "seed", "backend")


def add_parser(commands: Any) -> None:
    parser = commands.add_parser(
        "impute", help="fill the blanks of a table", description="Fill the blanks of a table."
    )
    add = parser.add_argument
    add(
        "input", metavar="IN", help="a CSV, TSV, Parquet, Excel, SAS, SPSS or Stata file, or a Parquet folder"
    )
    add(
        "-o",
        "--output",
        metavar="OUT",
        required=True,
        help="a .csv, .tsv, .parquet or .xlsx file; for a folder, a new folder",
    )
    add(
        "--method",
        help="detdpp-missforest (default), dpp-missforest, detdpp-mice or dpp-mice (default with --m)",
    )
    add("--paper", action="store_true", default=None, help="use the paper's settings")
    add("--m", type=int, help="make M imputations, stacked in the long format of mice::as.mids")
    add("--save", metavar="MODEL", help="save the fitted model, for filling new rows")
    add("--model", metavar="MODEL", help="fill from a saved model, without fitting")
    add("--report", metavar="PAGE", help="write an HTML page of diagnostics")
    several = {"nargs": "+", "action": "extend"}
    add("--exclude", metavar="COLUMN", help="columns to carry through untouched", **several)
    add("--categorical", metavar="COLUMN", help="columns of numbers that are categories", **several)
    add("--bounds", metavar="COLUMN=LOW:HIGH", help="the range of fills; an end may be left out", **several)
    add("--seed", type=int, help="makes a random method repeat")
    add("--threads", type=int, metavar="N", help="default: every core")
    cluster.add_argument(parser, "a Parquet folder (default: a local cluster) or the chains of --m")
    reading.add_arguments(parser)
    backend.add_arguments(parser)
    parser.set_defaults(run=run)


def run(options: argparse.Namespace) -> None:
    from qstat.imputation.methods import recipe_for
    from qstat.imputation.model import Model, fit

    _check(options)
    model = Model.load(options.model) if options.model else None
    if Path(options.input).is_dir():
        _run_on_folder(options, model)
        return
    labelled = [c.name for c in model.schema.modelled if str in map(type, c.levels)] if model else []
    source = reading.read(options.input, options, as_text=labelled)
    table = source.frame
    if options.m is not None:
        from qstat.inference.multiple import multiple_impute

        with cluster.spread(options.scheduler):
            imputations = multiple_impute(table, options.m, **_fit_options(options, table, "dpp-mice"))
        source.write_long(options.output, imputations)
        filled = imputations[0]
    else:
        if model:
            filled = model.transform(table, n_jobs=options.threads)
        else:
            recipe = recipe_for(**_fit_options(options, table, "detdpp-missforest"))
            model, filled = fit(table, recipe, for_new_rows=bool(options.save))
        # A saved model's fill must not be rounded by the rows beside it.
        source.write(options.output, filled, match_decimals=not options.model)
        if options.save:
            model.save(options.save)
    if options.report:
        from qstat.report.imputation import imputation_page, multiple_page

        page = imputation_page(model, table, filled) if model else multiple_page(imputations)
        page.save(options.report)
    left = filled.isna().sum()
    print(_summary(options, len(table), table.isna().sum() - left, left))


def _run_on_folder(options: argparse.Namespace, model: Any) -> None:
    import pandas as pd

    from qstat.imputation.methods import recipe_for
    from qstat.imputation.model import fit
    from qstat.partitioned.folders import Folder

    folder = Folder.read(options.input)
    recipe = recipe_for(**_fit_options(options, folder.table.columns, "detdpp-missforest"))
    with cluster.connected(options.scheduler, options.threads):
        if model:
            filled, survey = model.transform(folder.table), folder.survey()
            survey.warn_of_unseen_levels(model.schema)
            survey.warn_of_blanks(model.schema)
            counts = [survey.tallies[column.name].n_blank for column in model.schema.modelled]
        else:
            model, filled = fit(folder.table, recipe, for_new_rows=bool(options.save))
            counts = model.n_blank
        left = folder.write(filled, options.output)
    if options.save:
        model.save(options.save)
    names = [column.name for column in model.schema.modelled]
    print(_summary(options, folder.n_rows, pd.Series(counts, names), left))


def _check(options: argparse.Namespace) -> None:
    """Refuse before any fitting what would fail or do harm after it."""
    from qstat.tables.files import check_output

    refuse_beside_model(options, _FITTING)
    if options.m is not None and options.save:
        raise InputError("--save keeps one model, so it cannot be used with --m.")
    is_folder = Path(options.input).is_dir()
    check_outputs(
        [options.input, options.model], [options.output, options.save, options.report], folders=is_folder
    )
    if is_folder:
        cluster.check_folder_options(options)
    else:
        check_output(options.output, options.input)
        if options.scheduler and options.m is None:
            raise InputError("--scheduler needs a Parquet folder or --m. One file is filled on this machine.")
        if options.scheduler and options.backend:
            raise InputError("The chains of --backend share one sampler, so they cannot use --scheduler.")
    for module in ("jinja2", "matplotlib") if options.report else ():
        require(module, "report")


def _fit_options(options: argparse.Namespace, table: Any, default_method: str) -> dict[str, Any]:
    method = options.method or default_method
    return {
        "method": method,
        "preset": "paper" if options.paper else "default",
        "sampler": backend.sampler_from(options, method.lower().startswith("det")),
        "exclude": reading.names(options.exclude, table),
        "categorical": reading.names(options.categorical, table),
        "bounds": dict(map(_bounds, options.bounds or ())),
        "random_state": options.seed,
        "n_jobs": options.threads,
    }


def _bounds(given: str) -> tuple[str, tuple[float | None, float | None]]:
    name, _, ends = given.rpartition("=")
    try:
        low, high = (float(end) if end else None for end in ends.split(":"))
    except ValueError:
        raise InputError(f"--bounds takes COLUMN=LOW:HIGH, such as age=18:100, not {given!r}.") from None
    return name, (low, high)


def _summary(options: argparse.Namespace, n_rows: int, filled: Any, left: Any) -> str:
    """`filled` and `left` count blanks by column."""
    counts = filled.loc[lambda count: count > 0].sort_values(ascending=False, kind="stable")
    shown = ", ".join(f"{name} {count:,}" for name, count in counts.head(8).items())
    times = f", {options.m} times" if options.m else ""
    lines = [f"Filled {counts.sum():,} blank(s) in {len(counts)} of {len(left)} columns{times}."]
    if shown:
        lines.append(f"  {shown}{', …' if len(counts) > 8 else ''}")
    if left.any():
        lines.append(f"Left {left.sum():,} blank(s) in columns that are not modelled.")
    written = filter(None, (f"{options.output} ({n_rows:,} row(s){times})", options.save, options.report))
    return "\n".join([*lines, f"Wrote {', '.join(written)}."])
