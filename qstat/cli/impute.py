"""`qstatkit impute`: fill the blanks of a file."""

import argparse
from pathlib import Path
from typing import Any

from qstat.cli import backend, cluster, fitting, reading, summary, trial, uncertainty
from qstat.cli.checks import check_outputs, refuse_beside_model
from qstat.errors import InputError, require
from qstat.imputation.options import METHODS, Options

_FITTING = (*fitting.FITTING, "paper", "m", "save", "backend")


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
        help="a .csv, .tsv, .parquet, .xlsx, .sav or .dta file; for a folder, a new folder",
    )
    add("--paper", action="store_true", default=None, help="use the paper's settings")
    add("--m", type=int, help="make M imputations, stacked in the long format of mice::as.mids")
    add("--save", metavar="MODEL", help="save the fitted model, for filling new rows")
    add(
        "--patient-values",
        action="store_true",
        help="let --save write a model that holds single patients' values",
    )
    add("--model", metavar="MODEL", help="fill from a saved model, without fitting")
    add("--report", metavar="PAGE", help="write an HTML page of diagnostics")
    fitting.add_arguments(parser)
    uncertainty.add_arguments(parser)
    trial.add_arguments(parser)
    cluster.add_argument(parser, "a Parquet folder (default: a local cluster) or the chains of --m")
    reading.add_arguments(parser)
    backend.add_arguments(parser)
    parser.set_defaults(run=run)


def run(options: argparse.Namespace) -> None:
    from qstat.api.dispatch import fit
    from qstat.imputation.saving import load_model, save_model

    _check(options)
    model = load_model(options.model) if options.model else None
    if Path(options.input).is_dir():
        _run_on_folder(options, model)
        return
    labelled = [c.name for c in model.schema.modelled if str in map(type, c.levels)] if model else []
    source = reading.read(options.input, options, as_text=labelled)
    source.check_output(options.output, options.m or options.draws)
    table = source.frame
    given = {} if model else {**_fit_options(options, table), "na": source.na}
    if options.m is not None:
        from qstat.inference.multiple import multiple_impute

        with cluster.spread(options.scheduler):
            imputations = multiple_impute(table, options.m, **given, **trial.given(options, table))
        source.write_long(options.output, imputations)
        filled = imputations[0]
    else:
        if model:
            filled = model.transform(table, n_jobs=options.threads)
        else:
            for_new_rows = bool(options.save or uncertainty.asked(options))
            if uncertainty.asked(options) and not options.save:  # As without them, later visits count.
                given.setdefault("lookahead", True)
            model, filled = fit(table, Options.of(**given), for_new_rows=for_new_rows)
        if options.save:  # first, since it may be refused
            save_model(model, options.save, patient_values=options.patient_values)
        if options.draws:
            source.write_long(options.output, drawn := uncertainty.draws(options, model, table))
            filled = drawn[0]
        else:
            output = uncertainty.with_added_columns(options, model, table, filled)
            # A saved model's fill must not be rounded by the rows beside it.
            source.write(options.output, output, match_decimals=not options.model)
    if options.report:
        from qstat.report.imputation import imputation_page, multiple_page

        page = (
            imputation_page(model, table, filled, refit=not options.model)
            if model
            else multiple_page(imputations)
        )
        page.save(options.report)
    fitted = model or imputations.fills
    print(summary.describe(options, fitted.schema, fitted.rules, len(table), *summary.counts(table, filled)))


def _run_on_folder(options: argparse.Namespace, model: Any) -> None:
    import pandas as pd

    from qstat.api.dispatch import fit, transform
    from qstat.imputation.saving import save_model
    from qstat.partitioned.folders import Folder

    folder = Folder.read(options.input)
    names = folder.table.columns
    chosen = Options.of(**_fit_options(options, names), na=reading.folder_codes(options, names))
    with cluster.connected(options.scheduler, options.threads):
        if model:
            filled, survey = transform(model, folder.table), folder.survey()
            survey.warn_of_unseen_levels(model.schema)
            survey.warn_of_blanks(model.schema)
            counts = [survey.tallies[column.name].n_blank for column in model.schema.modelled]
        else:
            model, filled = fit(folder.table, chosen, for_new_rows=bool(options.save))
            counts = model.n_blank
        if options.save:
            save_model(model, options.save, patient_values=options.patient_values)
        left = folder.write(filled, options.output)
    modelled = [column.name for column in model.schema.modelled]
    print(
        summary.describe(options, model.schema, model.rules, folder.n_rows, pd.Series(counts, modelled), left)
    )


def _check(options: argparse.Namespace) -> None:
    """Refuse before any fitting what would fail or do harm after it."""
    from qstat.tables.files import check_output

    # The seed of --draws is no part of the fit.
    refuse_beside_model(options, [name for name in _FITTING if name != "seed" or options.draws is None])
    trial.check(options)
    if options.m is not None and options.save:
        raise InputError("--save keeps one model, so it cannot be used with --m.")
    is_folder = Path(options.input).is_dir()
    uncertainty.check(options, is_folder=is_folder)
    check_outputs(
        [options.input, options.model, options.rules],
        [options.output, options.save, options.report],
        folders=is_folder,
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


def _fit_options(options: argparse.Namespace, table: Any) -> dict[str, Any]:
    given = {"method": METHODS[0] if options.m is None else "dpp-mice", **fitting.given(options, table)}
    sampler = backend.sampler_from(options, given["method"].lower().startswith("det"))
    return given | {"preset": "paper" if options.paper else "default", "sampler": sampler}
