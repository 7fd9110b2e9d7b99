"""`qstatkit qglm`: fit a QGLM to a file, or predict from a saved one."""

import argparse
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

from qstat.atomic import atomic_path
from qstat.cli import reading
from qstat.cli.checks import check_outputs, refuse_beside_model
from qstat.errors import InputError, require

if TYPE_CHECKING:
    from qstat.glm import QGLM
    from qstat.tables.files import TableFile

_FITTING = (
    "family",
    "link",
    "plain",
    "power",
    "nb_alpha",
    "penalty",
    "clusters",
    "robust",
    "save",
    "against",
)
_PICTURES = (".png", ".svg", ".pdf")
_PREDICTIONS = {
    "mean": "predicted",
    "std_error": "predicted_se",
    "ci_low": "predicted_low",
    "ci_high": "predicted_high",
}


def add_parser(commands: Any) -> None:
    about = "fit a generalised linear model with a learned link"
    parser = commands.add_parser("qglm", help=about, description=f"{about.capitalize()}.")
    add = parser.add_argument
    add("input", metavar="IN", help="a CSV, TSV, Parquet, Excel, SAS, SPSS or Stata file")
    source = parser.add_mutually_exclusive_group(required=True)
    source.add_argument("--formula", metavar="F", help='such as "claims ~ age + C(area)"')
    source.add_argument("--model", metavar="MODEL", help="predict from a saved model, without fitting")
    add(
        "--family",
        help="poisson (default), quasipoisson, negative_binomial, gaussian, gamma, inverse_gaussian, "
        "binomial, quasibinomial or tweedie",
    )
    add("--link", help="the link to start from (default: the family's usual one)")
    add("--plain", action="store_true", default=None, help="do not learn the link")
    add(
        "--penalty",
        metavar="SIZE",
        help="auto, or a number: shrink rare levels, and give new ones the base rate",
    )
    add("--power", type=float, help="Tweedie's power (default: estimated)")
    add("--nb-alpha", type=float, metavar="ALPHA", help="the negative binomial's alpha (default: estimated)")
    add("--exposure", metavar="COLUMN", help="time at risk: multiplies the mean and the variance")
    add("--weights", metavar="COLUMN", help="row weights, or the numbers of binomial trials")
    add("--clusters", metavar="COLUMN", help="gives cluster-robust standard errors")
    add("--robust", action="store_true", default=None, help="gives sandwich standard errors")
    add("-o", "--output", metavar="OUT", help="write the table with predictions and their 95%% intervals")
    add("--coefficients", metavar="FILE", help="write the coefficients as a table")
    add("--plot", metavar="FILE", help="draw the link, residuals and calibration: .png, .svg or .pdf")
    add("--save", metavar="MODEL", help="save the fitted model")
    add = parser.add_argument_group("pricing and tests").add_argument
    add("--relativities", metavar="FILE", help="write each level's ratio to the level with most exposure")
    add("--drop1", action="store_true", help="test each term against the model without it")
    add("--against", metavar="F", help="test the model against a nested one with this formula")
    add("--holdout", metavar="FILE", help="print lift, Gini and actual against expected for these other rows")
    add("--lift", metavar="FILE", help="write those as a table or picture; with --model, for IN by default")
    add("--by", metavar="COLUMN", help="group those by this column (default: by predicted rate)")
    reading.add_arguments(parser)
    parser.set_defaults(run=run)


def run(options: argparse.Namespace) -> None:
    from qstat.tables.files import write_table

    tables = [options.coefficients, options.relativities, None if _is_picture(options.lift) else options.lift]
    named = (
        options.output,
        options.coefficients,
        options.relativities,
        options.lift,
        options.plot,
        options.save,
    )
    outputs = [path for path in named if path]
    _check(options, outputs, tables)
    source = reading.read(options.input, options)
    if options.output:
        source.check_output(options.output)
    table = reading.known(source)
    held_out = reading.known(reading.read(options.holdout, options)) if options.holdout else table
    model = _load(options.model) if options.model else _fit(options, options.formula, table)
    if not options.model:
        print(model.summary())

    # Whatever the model may refuse comes before the first file is written.
    _print_tests(options, model, table)
    tariff = model.relativities() if options.relativities else None
    lift = None
    if options.holdout or options.lift:
        lift = model.lift(held_out, sample_weight=options.weights, exposure=options.exposure, by=options.by)
        print(f"\n{lift}")
    if options.output:
        _write_predictions(options.output, source, model.predict_interval(table, options.exposure))
    if options.coefficients:
        write_table(options.coefficients, model.result_.table().reset_index())
    if tariff is not None:
        write_table(options.relativities, tariff)
    if lift is not None and _is_picture(options.lift):
        _write_picture(options.lift, lift.plot())
    elif lift is not None and options.lift:
        write_table(options.lift, lift.table.reset_index(names="group"))
    if options.plot:
        _write_picture(options.plot, model.plot("link" if options.model else None))
    if options.save:
        model.save(options.save)
    if outputs:
        print(f"Wrote {', '.join(outputs)}.")


def _is_picture(path: str | None) -> bool:
    return Path(path or "").suffix.lower() in _PICTURES


def _check(options: argparse.Namespace, outputs: list[str], tables: list[str | None]) -> None:
    """Refuse before fitting what would fail or do harm after it."""
    from qstat.tables.files import check_output

    scored = options.holdout or options.lift
    refuse_beside_model(options, _FITTING if scored else (*_FITTING, "weights"))
    if options.model and not (outputs or scored or options.drop1):
        raise InputError("With --model, name a file for the predictions: -o OUT.")
    if (options.lift or options.by) and not (options.holdout or (options.model and scored)):
        raise InputError(
            "Lift flatters a model on the rows that it was fitted to. Give others with --holdout FILE."
        )
    check_outputs([options.input, options.model, options.holdout], outputs)
    for path in filter(None, (options.output, *tables)):
        check_output(path, options.input)
    if options.plot or _is_picture(options.lift):
        require("matplotlib", "report")
    if options.plot and not _is_picture(options.plot):
        raise InputError(f"Cannot write {options.plot}: its name must end in {', '.join(_PICTURES)}.")


def _print_tests(options: argparse.Namespace, model: "QGLM", table: Any) -> None:
    from qstat.glm import anova

    tests = [model.drop1()] if options.drop1 else []
    if options.against:
        tests.append(anova(_fit(options, options.against, table), model))
    for found in tests:
        print(
            "\n"
            + found.to_string(
                float_format="{:.7g}".format, na_rep="", formatters={"p_value": "{:.2g}".format}
            )
        )


def _write_picture(path: str, figure: Any) -> None:
    with atomic_path(path) as draft:
        figure.savefig(draft, dpi=150)


def _load(path: str) -> "QGLM":
    from qstat.api.loading import load
    from qstat.glm import QGLM

    model = load(path)
    if not isinstance(model, QGLM):
        raise InputError(f"{path} holds another kind of model than `qstatkit qglm` fits.")
    return model


def _fit(options: argparse.Namespace, formula: str, table: Any) -> "QGLM":
    from qstat.glm import QGLM

    penalty = options.penalty
    with suppress(TypeError, ValueError):  # The model says what else it takes.
        penalty = float(penalty)
    return QGLM.from_formula(
        formula,
        table,
        options.family or "poisson",
        link=options.link,
        learn_link=not options.plain,
        penalty=penalty,
        power=options.power,
        nb_alpha=options.nb_alpha,
        robust=bool(options.robust),
        exposure=options.exposure,
        sample_weight=options.weights,
        clusters=options.clusters,
    )


def _write_predictions(path: str, source: "TableFile", intervals: Any) -> None:
    added = intervals[list(_PREDICTIONS)].rename(columns=_PREDICTIONS)
    if taken := [name for name in added if name in source.frame]:
        raise InputError(f"The predictions need the column name {taken[0]!r}, which the table already has.")
    source.write(path, source.frame.assign(**added))
