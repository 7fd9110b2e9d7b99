"""`qstatkit compile`: fill the kernel cache ahead of time, by running a small job of each kind."""

import argparse
import io
import warnings
from collections.abc import Callable
from contextlib import redirect_stderr
from importlib.util import find_spec
from typing import Any

import qstat
from qstat.errors import QstatError, unknown


def _impute(threads: int) -> None:
    table = qstat.datasets.clinic(200)
    for rows in (table, table[["age", "bmi", "glucose"]]):
        qstat.impute(rows, n_jobs=threads)
        qstat.multiple_impute(rows, m=2, random_state=0, n_jobs=1)
    for imputer in (qstat.DPPMissForest, qstat.DPPMICE):
        for model in (imputer(n_jobs=1), imputer.paper(n_jobs=1, max_iter=1)):
            model.fit(table).transform(table)


def _qglm(threads: int) -> None:
    table = qstat.datasets.overdispersed(200)
    X, y = table[["x1", "x2"]], table["y"]
    qstat.QGLM().fit(X, y).predict(X)
    # The learned link's own kernels run only where the data call for one.
    qstat.QGLM().fit(X, (20 + 10 * X["x1"].clip(-1.5, 0.5)).round()).predict(X)


def _forests(threads: int) -> None:
    table = qstat.datasets.synthetic(100, 4)
    X, y = table.drop(columns="outcome"), table["outcome"]
    for sampler in ("deterministic", "dpp", "uniform", "bootstrap"):
        for forest in (qstat.DPPForestRegressor, qstat.DPPForestClassifier):
            forest(sampler=sampler, n_jobs=1).fit(X, y).predict(X)
    qstat.dpp.sample(X, 2)
    qstat.dpp.greedy(X)


def _quantum(threads: int) -> None:
    X = qstat.datasets.overdispersed(6)[["x1", "x2"]]
    for layout in qstat.quantum.LAYOUTS:
        for deterministic in (False, True):
            qstat.quantum.QuantumSampler(layout=layout, deterministic=deterministic).sample(X)


# The longest first, and those that share kernels with it last.
_JOBS: dict[str, Callable[[int], None]] = {
    "impute": _impute,
    "qglm": _qglm,
    "quantum": _quantum,
    "forests": _forests,
}


def add_parser(commands: Any) -> None:
    parser = commands.add_parser("compile", help="compile the numerical code now, so that no later run waits")
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"any of {', '.join(_JOBS)} (default: all)")
    parser.add_argument("--threads", type=int, metavar="N", help="default: every core")
    parser.set_defaults(run=run)


def _run_quietly(part: str, threads: int) -> str:
    with warnings.catch_warnings(action="ignore"), redirect_stderr(io.StringIO()):
        _JOBS[part](threads)
    return part


def run(options: argparse.Namespace) -> None:
    from joblib import Parallel, delayed

    from qstat.kernel_cache import cache_folder, can_keep_kernels
    from qstat.kernels import thread_count

    for part in set(options.parts) - _JOBS.keys():
        raise unknown("part", part, _JOBS)
    chosen = options.parts or [part for part in _JOBS if part != "quantum" or find_spec("qiskit")]
    parts, threads = [part for part in _JOBS if part in chosen], thread_count(options.threads)
    if not can_keep_kernels():
        raise QstatError(f"Cannot write to {cache_folder()}. Set NUMBA_CACHE_DIR to a folder with room.")
    print(f"Compiling into {cache_folder()}", flush=True)
    processes = min(threads, len(parts))
    parallel = Parallel(processes, return_as="generator_unordered")
    for part in parallel(delayed(_run_quietly)(part, 1 + threads - processes) for part in parts):
        print(f"  {part}: ready", flush=True)
