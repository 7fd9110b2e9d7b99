"""`qstatkit pool`: fit one regression to each imputation of a long file, and pool the fits."""

import argparse
from typing import Any

from qstat.cli import reading
from qstat.cli.checks import check_outputs
from qstat.errors import InputError, unknown


def add_parser(commands: Any) -> None:
    about = "fit a regression to each imputation, and pool the fits"
    parser = commands.add_parser("pool", help=about, description=f"{about.capitalize()}.")
    add_model_arguments(parser)
    add, several = parser.add_argument, {"nargs": "+", "action": "extend", "default": []}
    add("--test", metavar="TERM", help="also test that these terms or factors are all zero", **several)
    add("--exponentiate", action="store_true", help="give odds or rate ratios")
    add("-o", "--output", metavar="OUT", help="write the pooled table: .csv, .tsv, .parquet or .xlsx")
    reading.add_arguments(parser)
    parser.set_defaults(run=run)


def add_model_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("input", metavar="LONG", help="the stacked imputations that `qstatkit impute --m` writes")
    add("--formula", metavar="F", required=True, help='such as "change ~ arm + baseline"')
    add("--family", default="gaussian", help="gaussian (default), binomial, poisson or another of `qglm`")
    add("--link", help="default: the family's usual one")
    add("--exposure", metavar="COLUMN", help="multiplies the mean, such as years at risk")
    add("--weights", metavar="COLUMN", help="row weights, or the numbers of binomial trials")
    add("--clusters", metavar="COLUMN", help="gives cluster-robust standard errors")
    add("--robust", action="store_true", help="gives sandwich standard errors")
    several: dict[str, Any] = {"nargs": "+", "action": "extend", "default": []}
    add("--subset", metavar="COLUMN=VALUE", help="analyse only these rows, such as visit=7", **several)
    add("--confidence", type=float, default=0.95, metavar="LEVEL", help="of the intervals (default: 0.95)")


def run(options: argparse.Namespace) -> None:
    from qstat.inference.pooling import pool, pool_wald
    from qstat.tables.files import check_output, write_table

    check_outputs([options.input], [options.output])
    if options.output:
        check_output(options.output, options.input)
    _, tables = read_imputations(options)
    fits = [fit(options, table, number) for number, table in tables.items()]
    # The imputations differ, so fits that agree mean that none of their variables had a blank.
    pooled = pool(
        fits,
        confidence=options.confidence,
        exponentiate=options.exponentiate,
        monte_carlo=True,
        allow_identical=True,
    ).astype({"m_needed": int})
    test = pool_wald(fits, options.test, allow_identical=True) if options.test else None
    print(_summary(options, fits, pooled, test))
    if options.output:
        write_table(options.output, pooled.reset_index())
        print(f"Wrote {options.output}.")


def read_imputations(options: argparse.Namespace) -> tuple[Any, dict[int, Any]]:
    """The table with its blanks, if the file has it, and the filled ones by number."""
    path = options.input
    long = reading.known(reading.read(path, options))
    if ".imp" not in long:  # as SPSS and Stata files name them
        long = long.rename(columns={"Imputation_": ".imp", "Row_": ".id"})
    if ".imp" not in long or long[".imp"].dtype.kind not in "iuf" or long[".imp"].isna().any():
        raise InputError(
            f"{path} needs a column .imp that numbers each row's imputation. `qstatkit impute --m` writes one."
        )
    tables = {
        int(number): table.drop(columns=[".imp", ".id"], errors="ignore").reset_index(drop=True)
        for number, table in long.groupby(".imp")
    }
    size = max(map(len, tables.values()), default=0)
    for number, table in tables.items():
        if len(table) < size:
            raise InputError(f"Imputation {number} of {path} has {len(table):,} rows, and others {size:,}.")
    original, filled = tables.pop(0, None), list(tables.values())
    is_copied = len(filled) > 1 and all(table.equals(filled[0]) for table in filled)
    if is_copied and not filled[0].equals(original):
        raise InputError(
            f"The imputations of {path} are copies of one fill, so pooled intervals would be too narrow. "
            "Make them with `qstatkit impute --m`."
        )
    return original, tables


def fit(options: argparse.Namespace, table: Any, number: int) -> Any:
    from qstat.glm import QGLM

    for condition in options.subset:
        table = table[_matches(table, condition)]
    try:
        return QGLM.from_formula(
            options.formula,
            table,
            options.family,
            link=options.link,
            learn_link=False,
            robust=options.robust,
            exposure=options.exposure,
            sample_weight=options.weights,
            clusters=options.clusters,
        )
    except InputError as error:
        raise InputError(f"In imputation {number}{' (subset)' if options.subset else ''}: {error}") from error


def _matches(table: Any, condition: str) -> Any:
    from qstat.tables.column import spell

    name, sign, value = condition.partition("=")
    if not sign:
        raise InputError(f"--subset takes COLUMN=VALUE, such as visit=7, not {condition!r}.")
    if name not in table:
        raise unknown("column", name, table.columns)
    levels = {spell(level): level for level in table[name].dropna().unique()}
    if value not in levels:
        raise unknown(f"value of {name!r}:", value, levels)
    return table[name].isin([levels[value]])


def _summary(options: argparse.Namespace, fits: list[Any], pooled: Any, test: Any) -> str:
    result, needed = fits[0].result_, pooled["m_needed"].max()
    facts = (
        f"Pooled {len(fits)} imputations of {result.n_rows:,} rows: {result.family} family, {result.link} link, "
        f"{100 * options.confidence:g}% intervals."
    )
    formats = {"df": "{:.1f}".format, "fmi": "{:.2f}".format}
    formats |= dict.fromkeys(("p_value", "mc_error"), "{:.2g}".format)
    table = pooled.rename_axis(None).to_string(float_format="{:.4g}".format, formatters=formats)
    lines = [
        facts,
        *(line for line in fits[0].summary().splitlines() if line.startswith("Event ")),
        "",
        table,
        "",
    ]
    if options.exponentiate:
        lines.append("Estimates and intervals are ratios. The errors are those of their logarithms.")
    if test is not None:
        lines.append(
            f"Test of {', '.join(options.test)}: F = {test['statistic']:.4g} on {test['df1']:g} and "
            f"{test['df2']:.1f} df, p = {test['p_value']:.2g}."
        )
    if needed > len(fits):
        lines.append(f"For results that repeat under another seed, impute again with --m {needed}.")
    return "\n".join(lines).rstrip()
