"""`qstatkit reproduce`: a paper's table, with its printed figures beside ours."""

import argparse
from typing import Any

_PHYSIONET = "a PhysioNet 2012 table with a row for each patient, which stands in for MIMIC-III"
_STUDIES = {
    "imputation": ("Table 1 of the imputation paper", _PHYSIONET),
    "quantum": ("Table 6 of the imputation paper, on quantum circuits", _PHYSIONET),
    "qglm": ("Tables 2 and 3 of the QGLM paper", "UCI's forestfires.csv"),
}


def add_parser(commands: Any) -> None:
    parser = commands.add_parser("reproduce", help="rerun a paper's experiment and print it as Markdown")
    studies = parser.add_subparsers(dest="study", required=True, metavar="STUDY")
    for name, (title, data) in _STUDIES.items():
        study = studies.add_parser(name, help=title, description=f"{title}, beside our own figures.")
        study.add_argument("--data", metavar="FILE", help=f"{data} (default: the simulated table alone)")
        study.add_argument("--quick", action="store_true", help="a small run that checks the set-up")
        study.add_argument("--processes", type=int, default=1, metavar="N", help="runs at a time (default 1)")
        study.add_argument("--quiet", action="store_true", help="show no progress")
        if name == "quantum":
            study.add_argument(
                "--backend",
                default="fake_hanoi",
                metavar="NAME",
                help="in the hardware's place (default: fake_hanoi, a noise model of the paper's device)",
            )
            study.add_argument(
                "--noisy-runs",
                type=int,
                metavar="N",
                help="runs of each case on it (default 10; 0 skips them)",
            )
        study.set_defaults(run=run)


def run(options: argparse.Namespace) -> None:
    from joblib import parallel_config

    from qstat.compare import papers
    from qstat.errors import check_count

    extra = {name: getattr(options, name) for name in ("backend", "noisy_runs") if name in options}
    reproduce = getattr(papers, f"reproduce_{options.study}")
    with parallel_config(n_jobs=check_count("--processes", options.processes)):
        result = reproduce(options.data, quick=options.quick, progress=not options.quiet, **extra)
    print(result.to_markdown())
