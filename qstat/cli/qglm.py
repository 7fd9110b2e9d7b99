"""`qstatkit qglm`: fit a QGLM to a file, or predict from a saved one."""

import argparse
from pathlib import Path
from typing import TYPE_CHECKING, Any

from qstat.atomic import atomic_path
from qstat.cli import reading
from qstat.cli.checks import check_outputs, refuse_beside_model
from qstat.errors import InputError, require

if TYPE_CHECKING:
    from qstat.glm import QGLM
    from qstat.tables.files import TableFile

_FITTING = ("family", "link", "plain", "power", "nb_alpha", "weights", "clusters", "robust", "save")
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
    add("--power", type=float, help="Tweedie's power (default: estimated)")
    add("--nb-alpha", type=float, metavar="ALPHA", help="the negative binomial's alpha (default: estimated)")
    add("--exposure", metavar="COLUMN", help="multiplies the mean, such as years at risk")
    add("--weights", metavar="COLUMN", help="row weights, or the numbers of binomial trials")
    add("--clusters", metavar="COLUMN", help="gives cluster-robust standard errors")
    add("--robust", action="store_true", default=None, help="gives sandwich standard errors")
    add("-o", "--output", metavar="OUT", help="write the table with predictions and their 95%% intervals")
    add("--coefficients", metavar="FILE", help="write the coefficients as a table")
    add("--plot", metavar="FILE", help="draw the link, residuals and calibration: .png, .svg or .pdf")
    add("--save", metavar="MODEL", help="save the fitted model")
    reading.add_arguments(parser)
    parser.set_defaults(run=run)


def run(options: argparse.Namespace) -> None:
    from qstat.tables.files import write_table

    outputs = [path for path in (options.output, options.coefficients, options.plot, options.save) if path]
    _check(options, outputs)
    source = reading.read(options.input, options)
    if options.output:
        source.check_output(options.output)
    table = reading.known(source)
    model = _load(options.model) if options.model else _fit(options, table)
    if not options.model:
        print(model.summary())
    if options.output:
        _write_predictions(options.output, source, model.predict_interval(table, options.exposure))
    if options.coefficients:
        write_table(options.coefficients, model.result_.table().reset_index())
    if options.plot:
        with atomic_path(options.plot) as draft:
            model.plot("link" if options.model else None).savefig(draft, dpi=150)
    if options.save:
        model.save(options.save)
    if outputs:
        print(f"Wrote {', '.join(outputs)}.")


def _check(options: argparse.Namespace, outputs: list[str]) -> None:
    """Refuse before fitting what would fail or do harm after it."""
    from qstat.tables.files import check_output

    refuse_beside_model(options, _FITTING)
    if options.model and not outputs:
        raise InputError("With --model, name a file for the predictions: -o OUT.")
    check_outputs([options.input, options.model], outputs)
    for path in filter(None, (options.output, options.coefficients)):
        check_output(path, options.input)
    if options.plot:
        require("matplotlib", "report")
        if Path(options.plot).suffix.lower() not in _PICTURES:
            raise InputError(f"Cannot write {options.plot}: its name must end in {', '.join(_PICTURES)}.")


def _load(path: str) -> "QGLM":
    from qstat.api.loading import load
    from qstat.glm import QGLM

    model = load(path)
    if not isinstance(model, QGLM):
        raise InputError(f"{path} holds another kind of model than `qstatkit qglm` fits.")
    return model


def _fit(options: argparse.Namespace, table: Any) -> "QGLM":
    from qstat.glm import QGLM

    return QGLM.from_formula(
        options.formula,
        table,
        options.family or "poisson",
        link=options.link,
        learn_link=not options.plain,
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
