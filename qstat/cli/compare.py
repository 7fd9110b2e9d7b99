"""`qstatkit compare`: methods side by side on a file, as a page and a table of scores."""

import argparse
from pathlib import Path
from typing import Any

from qstat.cli import cluster, reading
from qstat.cli.checks import check_outputs
from qstat.errors import InputError, require

# Options that go to the Python function as they are. One that is not given keeps its default there.
_PASSED = (
    "n_repeats random_state n_jobs mechanism share protocol n_folds "
    "family exposure sample_weight test_share time"
)


def _add_kind(kinds: Any, name: str, summary: str, methods: str, repeats: int) -> Any:
    parser = kinds.add_parser(name, help=summary, description=f"Compare {summary}.")
    add, several = parser.add_argument, {"nargs": "+", "action": "extend"}
    add("input", metavar="IN", help="a CSV, TSV, Parquet, Excel, SAS, SPSS or Stata file")
    add("-o", "--output", metavar="PAGE", required=True, help="the HTML page to write")
    add("--csv", metavar="FILE", help="the table of scores (default: PAGE's name with -scores.csv)")
    add("--target", metavar="COLUMN", required=name == "regressors", help="the outcome to predict")
    add("--methods", metavar="NAME", help=f"the first is the reference; any of {methods}", **several)
    add("--exclude", metavar="COLUMN", help="columns to leave out", **several)
    add("--categorical", metavar="COLUMN", help="columns of numbers that are categories", **several)
    add("--repeats", dest="n_repeats", type=int, metavar="N", help=f"default {repeats}")
    add("--seed", dest="random_state", type=int, metavar="N", help="default 0")
    add("--threads", dest="n_jobs", type=int, metavar="N", help="for each method (default 1)")
    cluster.add_argument(parser, "the repeats")
    reading.add_arguments(parser)
    parser.set_defaults(run=run)
    return add


def add_parser(commands: Any) -> None:
    parser = commands.add_parser("compare", help="compare our methods with R's on your table")
    kinds = parser.add_subparsers(dest="kind", required=True, metavar="KIND")
    imputers = (
        "detdpp-missforest, dpp-mice, missForest, miceRanger (these four by default), dpp-missforest, "
        "detdpp-mice, mice-pmm, mice-rf, mice-cart, IterativeImputer, KNNImputer"
    )
    add = _add_kind(kinds, "imputers", "imputers, on cells hidden from your table", imputers, 5)
    add(
        "--mechanism",
        metavar="NAME",
        help="how cells are hidden: pattern (default; MCAR if there are few blanks), "
        "panels, MCAR, MAR, MNAR, label or dropout",
    )
    add(
        "--clusters",
        metavar="COLUMN",
        nargs="+",
        action="extend",
        help="the patient's id; found if not given",
    )
    add("--no-clusters", dest="clusters", action="store_const", const=False, help="treat rows as independent")
    add("--time", metavar="COLUMN", help="the time of each visit; found if not given")
    add("--share", type=float, help="of each column's observed cells to hide (default 0.2)")
    add("--protocol", metavar="NAME", help="folds (default), whole or paper")
    add("--folds", dest="n_folds", type=int, metavar="N", help="for predicting the target (default 3)")
    regressors = "QGLM, glm, mboost, ranger, dglars, BART, lasso (all by default)"
    add = _add_kind(kinds, "regressors", "regression models, over repeated splits", regressors, 10)
    add("--family", metavar="NAME", help="poisson, tweedie, gamma or gaussian (default: from the target)")
    add("--exposure", metavar="COLUMN", help="time at risk, or the like")
    add("--weights", dest="sample_weight", metavar="COLUMN", help="row weights, for the fits and the scores")
    add("--test-share", type=float, metavar="SHARE", help="of the rows to hold out (default 0.3)")


def _outputs(options: argparse.Namespace) -> tuple[Path, Path]:
    """Checked before the run, which can be long."""
    page = Path(options.output)
    if page.suffix.lower() not in (".html", ".htm"):
        raise InputError(f"The output is a page, so its name must end in .html, unlike {page}.")
    scores = Path(options.csv or page.with_name(f"{page.stem}-scores.csv"))
    check_outputs([options.input], [page, scores])
    return page, scores


def run(options: argparse.Namespace) -> None:
    from qstat import compare

    page, scores = _outputs(options)
    for module in ("jinja2", "matplotlib"):
        require(module, "compare")
    table = reading.known(reading.read(options.input, options))
    given = {name: value for name in _PASSED.split() if (value := getattr(options, name, None)) is not None}
    for name in ("methods", "exclude", "categorical", "clusters"):
        if (items := getattr(options, name, None)) is not None:
            given[name] = items and reading.names(items, table)
    with cluster.spread(options.scheduler):
        comparison = getattr(compare, f"compare_{options.kind}")(table, options.target, **given)
    print(comparison)
    comparison.to_csv(scores)
    comparison.to_html(page)
    print(f"\nWrote {page} and {scores}.")
