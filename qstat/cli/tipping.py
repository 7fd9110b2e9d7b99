"""`qstatkit tipping`: shift the fills of a long file until a pooled finding changes."""

import argparse
from typing import Any

from qstat.cli import pool, reading, rules
from qstat.cli.checks import check_outputs
from qstat.errors import InputError, require


def add_parser(commands: Any) -> None:
    about = "find how far the fills must be shifted to change a pooled finding"
    parser = commands.add_parser("tipping", help=about, description=f"{about.capitalize()}.")
    pool.add_model_arguments(parser)
    add, several = parser.add_argument, {"nargs": "+", "action": "extend"}
    add("--term", required=True, help="the row of the pooled table to follow, such as 'arm[T.drug]'")
    add("--column", required=True, help="the columns whose fills are shifted", **several)
    add(
        "--shifts",
        required=True,
        metavar="[ARM=]FROM:TO:STEP",
        help="such as 0:-6:2, or a list such as 0,1,5; with --by, for one arm or two",
        **several,
    )
    add("--by", metavar="COLUMN", help="the arms")
    add("--rows", metavar="CONDITION", help="shift only these rows, such as 'week == 8'")
    add("--bounds", metavar="COLUMN=LOW:HIGH", help="the range of the shifted fills", default=[], **several)
    add("--plot", metavar="IMAGE", help="draw the results: .png, .svg or .pdf")
    add(
        "-o",
        "--output",
        metavar="OUT",
        help="write the pooled result at each shift: .csv, .tsv, .parquet or .xlsx",
    )
    reading.add_arguments(parser)
    parser.set_defaults(run=run)


def run(options: argparse.Namespace) -> None:
    from pathlib import Path

    from qstat.atomic import atomic_path
    from qstat.inference.pooling import pool as pooled
    from qstat.inference.sensitivity import ShiftPlan
    from qstat.inference.shifting import fills_between
    from qstat.tables.files import check_output, write_table

    check_outputs([options.input], [options.output, options.plot])
    if options.output:
        check_output(options.output, options.input)
    if options.plot:
        require("matplotlib", "report")
        if (kind := Path(options.plot).suffix.lower()) not in (".png", ".svg", ".pdf"):
            raise InputError(f"--plot writes .png, .svg or .pdf, not {options.plot}.")
    shifts = _shifts(options.shifts)
    original, tables = pool.read_imputations(options)
    if original is None:
        raise InputError(
            f"{options.input} lacks the table with its blanks, .imp 0, so its fills cannot be told."
        )
    columns = reading.names(options.column, original)
    plan = ShiftPlan.of(original, columns, shifts, options.by, options.rows)
    fills = fills_between(original, list(tables.values()), columns, rules.ranges(options.bounds, original))

    def analyse(shifted: Any) -> Any:
        fits = [
            pool.fit(options, shifted.written_into(table, place, warn=False), number)
            for place, (number, table) in enumerate(tables.items())
        ]
        return pooled(fits, confidence=options.confidence, allow_identical=True)

    result = plan.result(map(analyse, plan.shifted(fills)), options.term)
    print(result)
    if options.output:
        write_table(options.output, result.table.reset_index())
    if options.plot:
        with atomic_path(options.plot) as draft:
            result.plot().savefig(draft, format=kind[1:], dpi=150)
    if written := ", ".join(filter(None, [options.output, options.plot])):
        print(f"Wrote {written}.")


def _shifts(given: list[str]) -> Any:
    if not any("=" in each for each in given):
        return [amount for each in given for amount in _amounts(each)]
    return {each.rpartition("=")[0]: _amounts(each.rpartition("=")[2]) for each in given}


def _amounts(text: str) -> list[float]:
    from qstat.inference.sensitivity import MOST_POINTS

    try:
        if ":" not in text:
            return [float(part) for part in text.split(",")]
        first, last, step = map(float, text.split(":"))
        n_steps, step = int(abs((last - first) / step) + 1e-9), abs(step) if last > first else -abs(step)
    except (ValueError, ArithmeticError):
        raise InputError(
            f"--shifts takes FROM:TO:STEP such as 0:6:2, or a list such as 0,1,5, not {text!r}."
        ) from None
    if n_steps >= MOST_POINTS:
        raise InputError(f"--shifts {text} has more than {MOST_POINTS:,} steps. Take wider ones.")
    return [round(first + k * step, 10) for k in range(n_steps + 1)]
