"""Ctrl-C at random moments, from Python, R and the command line: python -m benchmarks.interrupts

A stop is clean if it comes within a second, as an interrupt and not as a crash or another error, and leaves no
file behind. A small call must then give the result that it gave before. R needs the package installed.
"""

import argparse
import os
import random
import select
import signal
import subprocess
import sys
import time
import warnings
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import pandas as pd

import qstat

FORMULA = "died ~ age + sex + years"
MEASURED = ["age", "bmi", "systolic_bp", "glucose", "hba1c", "creatinine"]
PATIENCE = 120
PYTHON_SESSION = [sys.executable, "-P", __file__, "--session"]

PYTHON_JOBS = {
    "impute": lambda table: qstat.impute(table, progress=False),
    "paper's imputer": lambda table: qstat.impute(table, preset="paper", progress=False),
    "multiple_impute": lambda table: qstat.multiple_impute(table, m=4, random_state=0, progress=False)[0],
    "forest": lambda table: qstat.DPPForestRegressor().fit(*_complete(table)).predict(_complete(table)[0]),
    "DPP sampler": lambda table: qstat.dpp.sample(_complete(table)[0], 4, len(table) // 10, 0),
    "quantum sampler": lambda table: qstat.quantum.QuantumSampler(verbose=False).sample(
        _complete(table)[0][:150], None, len(table), 0
    ),
    "QGLM": lambda table: qstat.QGLM.from_formula(FORMULA, table, family="binomial").predict(table),
}
R_JOBS = {
    "dpp_impute": "dpp_impute(table)",
    "dpp_mice": "dpp_mice(table, m = 4, seed = 1)$imp",
    "dpp_sample": "dpp_sample(scale(table[c('age', 'years', 'died')]), 2, nrow(table) %/% 10, seed = 1)",
    "qglm": f"coef(qglm({FORMULA}, table, binomial))",
}
COMMANDS = {
    "impute": ["impute", "-o", "out.csv"],
    "impute --m": ["impute", "-o", "out.csv", "--m", "4", "--seed", "1"],
    "qglm": ["qglm", "--formula", FORMULA, "--family", "binomial", "--save", "out.qstat"],
}
R_SESSION = """
library(qstat)
large <- read.csv("large.csv", na.strings = ""); small <- read.csv("small.csv", na.strings = "")
job <- function(table) suppressWarnings({job})
say <- function(word) {{ cat(word, "\\n", sep = ""); flush(stdout()) }}
expected <- job(small)
repeat {{
  say(tryCatch({{ say("running"); repeat job(large) }}, interrupt = function(stop) "stopped"))
  say(if (identical(job(small), expected)) "works" else "differs")
}}
"""


def _complete(table: pd.DataFrame) -> tuple[Any, Any]:
    rows = table[[*MEASURED, "years"]].dropna()
    return (rows[MEASURED] - rows[MEASURED].mean()) / rows[MEASURED].std(), rows["years"]


def python_session(name: str) -> None:
    """Says the same words as `R_SESSION`."""
    warnings.simplefilter("ignore")
    job, large, small = PYTHON_JOBS[name], pd.read_csv("large.csv"), pd.read_csv("small.csv")
    expected = pd.DataFrame(job(small))
    while True:
        try:
            print("running", flush=True)
            while True:
                job(large)
        except KeyboardInterrupt:
            print("stopped", flush=True)
        print("works" if pd.DataFrame(job(small)).equals(expected) else "differs", flush=True)


def _start(command: list[str], folder: Path, **streams: Any) -> subprocess.Popen[bytes]:
    """In a process group of its own, as in a terminal, where Ctrl-C reaches every process of the job."""
    return subprocess.Popen(command, cwd=folder, process_group=0, bufsize=0, **streams)


def _heard(session: Any) -> str:
    ready = select.select([session.stdout], [], [], PATIENCE)[0]
    return (session.stdout.readline().decode().strip() or "it ended") if ready else "it hung"


def in_session(command: list[str], folder: Path, delays: list[float]) -> Iterator[tuple[float, str]]:
    """The seconds that each stop took, and what was wrong with it."""
    while delays:
        with _start(command, folder, stdout=subprocess.PIPE) as session:
            fault = ""
            while delays and not fault:
                if (word := _heard(session)) != "running":
                    session.kill()
                    raise SystemExit(f"{command[0]} did not start its job: {word}.")
                time.sleep(delays.pop())
                os.killpg(session.pid, signal.SIGINT)
                sent, word = time.monotonic(), _heard(session)
                seconds = time.monotonic() - sent
                fault = word if word != "stopped" else _heard(session).removeprefix("works")
                yield seconds, fault
            session.kill()


def at_command_line(arguments: list[str], folder: Path, delays: list[float]) -> Iterator[tuple[float, str]]:
    command = [sys.executable, "-m", "qstat", *arguments]

    def run(table: str) -> float:
        started = time.monotonic()
        subprocess.run([*command, table], cwd=folder, check=True, capture_output=True)
        for output in folder.glob("out.*"):
            output.unlink()
        return time.monotonic() - started

    run("small.csv")
    whole = run("large.csv")
    for delay in delays:
        status = 0
        while status == 0:  # The job may have finished first.
            process = _start(
                [*command, "large.csv"], folder, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE
            )
            time.sleep(0.1 + delay * whole / max(delays))
            os.killpg(process.pid, signal.SIGINT)
            sent, said = time.monotonic(), process.communicate(timeout=PATIENCE)[1].decode()
            seconds, status, delay = time.monotonic() - sent, process.returncode, delay * 0.8
        is_clean = status in (130, -signal.SIGINT) and "Traceback" not in said
        left = [path.name for path in folder.glob(".qstat-*")]
        run("small.csv")
        yield seconds, f"left {left}" if left else "" if is_clean else f"status {status}: {said[-300:]}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--interrupts", type=int, default=100)
    parser.add_argument("--rows", type=int, default=100_000)
    parser.add_argument("--longest", type=float, default=1.5, help="seconds before a session's interrupt")
    parser.add_argument("--only", default="", help="cases whose name holds this, such as 'R:'")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--session", help=argparse.SUPPRESS)
    options = parser.parse_args()
    signal.signal(signal.SIGINT, signal.default_int_handler)  # A shell's & would have it ignored.
    if options.session:
        python_session(options.session)
    cases = {f"Python: {name}": (in_session, [*PYTHON_SESSION, name]) for name in PYTHON_JOBS}
    cases |= {f"R: {name}": (in_session, ["Rscript", f"{name}.R"]) for name in R_JOBS}
    cases |= {f"Command: {name}": (at_command_line, arguments) for name, arguments in COMMANDS.items()}
    cases = {name: case for name, case in cases.items() if options.only in name}
    chance, n_clean = random.Random(options.seed), 0
    print("| Case | Interrupts | Clean | Slowest stop, s | Faults |\n| --- | --- | --- | --- | --- |")
    with TemporaryDirectory() as folder:
        for name, job in R_JOBS.items():
            Path(folder, f"{name}.R").write_text(R_SESSION.format(job=job))
        for name, rows in (("large", options.rows), ("small", 200)):
            qstat.datasets.clinic(rows).drop(columns="id").to_csv(Path(folder, f"{name}.csv"), index=False)
        for (name, (interrupt, command)), share in zip(
            cases.items(), np.array_split(range(options.interrupts), len(cases)), strict=True
        ):
            stops = list(
                interrupt(command, Path(folder), [chance.uniform(0, options.longest) for _ in share])
            )
            clean = sum(seconds < 1 and not fault for seconds, fault in stops)
            faults = "; ".join({fault for _, fault in stops if fault})
            slowest = max((seconds for seconds, _ in stops), default=0)
            print(f"| {name} | {len(stops)} | {clean} | {slowest:.2f} | {faults} |", flush=True)
            n_clean += clean
    print(f"\n{n_clean} of {options.interrupts} stops were clean.")
    sys.exit(n_clean < options.interrupts)


if __name__ == "__main__":
    main()
