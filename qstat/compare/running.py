"""Runs each method in each repeat, and turns a failure into a note."""

import platform
import warnings
from collections.abc import Callable, Collection, Iterable, Mapping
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
from qstat.compare.data import OutputError
from qstat.compare.methods import is_from_r
from qstat.compare.metrics import FAILED as FAILED
from qstat.compare.privacy import without_values
from qstat.errors import QstatError, check_count
from qstat.progress import progress_bar

_LONGEST_NOTE = 240


@dataclass
class Result:
    scores: dict[str, float] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    said: tuple[str, str] | None = None  # A kind of note, and the method's own words, which may quote cells.


class Trial(NamedTuple):
    method: str
    repeat: int
    run: Callable[[], Result]


def seeds(random_state: Seed, count: int) -> list[int]:
    if isinstance(random_state, int | float | str):
        check_count("The seed", random_state, 0)
    return np.random.default_rng(random_state).integers(2**31 - 2, size=count).tolist()


def _first_line(message: object) -> str:
    """Later lines often print the data."""
    return str(message).strip().partition("\n")[0]


def _shortened(line: str) -> str:
    return line if len(line) <= _LONGEST_NOTE else f"{line[:_LONGEST_NOTE]}…"


def _attempt(trial: Trial, n_jobs: int) -> tuple[str, int, Result]:
    with warnings.catch_warnings(record=True) as caught, threadpool_limits(n_jobs):
        warnings.simplefilter("ignore")
        warnings.simplefilter("default", UserWarning)
        try:
            result = trial.run()
            if np.isinf(list(result.scores.values())).any():
                raise OutputError("Its values are too large to score.")
            if caught:
                result.said = "Warned", _first_line(caught[0].message)
        except OutputError as error:
            result = Result({FAILED: 1}, [f"Failed: {error}"])
        except ImportError as error:
            result = Result({FAILED: 1}, [f"Not available: {_shortened(_first_line(error))}"])
        except (Exception, SystemExit) as error:
            kind = "" if isinstance(error, QstatError) else f"{type(error).__name__}: "
            result = Result({FAILED: 1}, said=("Failed", kind + _first_line(error)))
    return trial.method, trial.repeat, result


def run_trials(
    trials: Iterable[Trial],
    total: int,
    n_jobs: int,
    progress: bool,
    label: str = "Comparing",
    *,
    private: Collection[pd.Series] = (),
) -> tuple[pd.DataFrame, dict[str, str]]:
    """The tidy table and each method's notes, which quote no value of the `private` columns.

    Sequential unless `joblib.parallel_config` says otherwise.
    """
    rows: list[tuple[str, int, str, float]] = []
    notes: dict[str, dict[str, str]] = {}
    with progress_bar(total, label, shown=progress) as bar:
        jobs = (delayed(_attempt)(trial, n_jobs) for trial in trials)
        for method, repeat, result in Parallel(return_as="generator")(jobs):
            scores = {name: float(value) for name, value in result.scores.items() if not np.isnan(value)}
            rows += [(method, repeat, name, value) for name, value in scores.items()]
            for note in result.notes:  # One of each kind is enough.
                notes.setdefault(method, {}).setdefault(note.partition(":")[0], note)
            if result.said and result.said[0] not in notes.setdefault(method, {}):
                kind, words = result.said
                notes[method][kind] = f"{kind}: {_shortened(without_values(words, private))}"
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
