"""`qstatkit expand`: add the rows of missed visits to a file."""

import argparse
from typing import Any

from qstat.cli import reading
from qstat.cli.checks import check_outputs


def add_parser(commands: Any) -> None:
    summary = "add a row for each visit that a patient missed"
    parser = commands.add_parser("expand", help=summary, description=f"{summary.capitalize()}.")
    add, several = parser.add_argument, {"nargs": "+", "action": "extend"}
    add("input", metavar="IN", help="a CSV, TSV, Parquet, Excel, SAS, SPSS or Stata file")
    add(
        "-o", "--output", metavar="OUT", required=True, help="a new file, in the format that its name ends in"
    )
    add("--clusters", metavar="COLUMN", help="the patient's id; found if not given", **several)
    add("--time", metavar="COLUMN", help="the scheduled visit; found if not given")
    add(
        "--times",
        metavar="VISIT",
        help="those that everyone should have (default: the usual ones)",
        **several,
    )
    reading.add_arguments(parser)
    parser.set_defaults(run=run)


def run(options: argparse.Namespace) -> None:
    from qstat.api.visits import plan_visits
    from qstat.tables.files import check_output

    check_outputs([options.input], [options.output])
    check_output(options.output)
    source = reading.read(options.input, options)
    clusters = reading.names(options.clusters, source.frame) or "auto"
    rows, sources = plan_visits(source.frame, clusters, options.time, options.times)
    source.write_gathered(options.output, sources)
    print(f"Added {len(rows) - len(source.frame):,} row(s).\nWrote {options.output} ({len(rows):,} row(s)).")
