"""Runs each method in each repeat, and turns a failure into a note."""

import platform
import warnings
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from importlib.metadata import PackageNotFoundError, version
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from threadpoolctl import threadpool_limits

from qstat import __version__
from qstat.arrays import Seed
from qstat.compare.methods import is_from_r
from qstat.errors import QstatError, check_count
from qstat.progress import progress_bar

FAILED = "failed"
_LONGEST_NOTE = 240


@dataclass
class Result:
    scores: dict[str, float] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)


class Trial(NamedTuple):
    method: str
    repeat: int
    run: Callable[[], Result]


def seeds(random_state: Seed, count: int) -> list[int]:
    if isinstance(random_state, int):
        check_count("The seed", random_state, 0)
    return np.random.default_rng(random_state).integers(2**31 - 2, size=count).tolist()


def _brief(message: object) -> str:
    """Only the first line, since later ones often print the data."""
    line = str(message).strip().partition("\n")[0]
    return line if len(line) <= _LONGEST_NOTE else f"{line[:_LONGEST_NOTE]}…"


def _attempt(trial: Trial, n_jobs: int) -> tuple[str, int, Result]:
    with warnings.catch_warnings(record=True) as caught, threadpool_limits(n_jobs):
        warnings.simplefilter("ignore")
        warnings.simplefilter("default", UserWarning)
        try:
            result = trial.run()
            result.notes += [f"Warned: {_brief(warning.message)}" for warning in caught[:1]]
        except ImportError as error:
            result = Result({FAILED: 1}, [f"Not available: {_brief(error)}"])
        except Exception as error:
            kind = "" if isinstance(error, QstatError) else f"{type(error).__name__}: "
            result = Result({FAILED: 1}, [f"Failed: {kind}{_brief(error)}"])
    return trial.method, trial.repeat, result


def run_trials(
    trials: Iterable[Trial], total: int, n_jobs: int, progress: bool, label: str = "Comparing"
) -> tuple[pd.DataFrame, dict[str, str]]:
    """The tidy table and each method's notes. Sequential unless `joblib.parallel_config` says otherwise."""
    rows: list[tuple[str, int, str, float]] = []
    notes: dict[str, dict[str, str]] = {}
    with progress_bar(total, label, shown=progress) as bar:
        jobs = (delayed(_attempt)(trial, n_jobs) for trial in trials)
        for method, repeat, result in Parallel(return_as="generator")(jobs):
            scores = {name: float(value) for name, value in result.scores.items() if not np.isnan(value)}
            rows += [(method, repeat, name, value) for name, value in scores.items()]
            for note in result.notes:  # One of each kind is enough.
                notes.setdefault(method, {}).setdefault(note.partition(":")[0], note)
            bar.update()
    table = pd.DataFrame(rows, columns=["method", "repeat", "metric", "value"])
    return table, {method: " ".join(kinds.values()) for method, kinds in notes.items()}


def versions(methods: Mapping[str, Any], *libraries: str) -> dict[str, str]:
    found = {"qstat": __version__, "Python": platform.python_version()}
    for library in ("numpy", "pandas", "scikit-learn", *libraries):
        with suppress(PackageNotFoundError):
            found[library] = version(library)
    if from_r := [method for method in methods.values() if is_from_r(method)]:
        import rbridge

        with suppress(QstatError):
            packages = dict.fromkeys(package for method in from_r for package in method.packages())
            found |= {name: number for name, number in rbridge.versions(*packages).items() if number}
    return found
