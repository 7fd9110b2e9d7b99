"""Each feature as a job for the grid: the Python call, the same job by its peer, and the command."""

from collections.abc import Callable
from contextlib import redirect_stdout
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import statsmodels.api as sm
from dppy.finite_dpps import FiniteDPP
from sklearn.ensemble import RandomForestRegressor

import qstat
import rbridge
from benchmarks.cohorts import Shape
from benchmarks.common import seconds
from benchmarks.peers import miceforest_kernel, miceforest_new_rows
from qstat.compare import hide
from qstat.quantum import QuantumSampler

_DRAWS, _K, _M, _REPEATS = 100, 5, 5, 3
_MOST_SECONDS = 60


@dataclass(frozen=True)
class Inputs:
    """One shape's tables, which are in `folder` too, as CSV files of the same names."""

    holed: pd.DataFrame
    new: pd.DataFrame  # other rows with blanks
    whole: pd.DataFrame  # with the outcome `y`
    study: pd.DataFrame  # `whole` with a tenth of its predictors blank
    matrix: pd.DataFrame  # the predictors of `whole` as numbers
    long: pd.DataFrame  # `holed` as four visits of each patient of a trial, some of whom drop out
    summed: pd.DataFrame  # `holed` with the `total` of its last two columns
    folder: Path
    threads: int

    @classmethod
    def of(cls, shape: Shape, folder: Path, threads: int) -> "Inputs":
        holed, new = (hide(shape.table(s), share=shape.blank_share, random_state=0).table for s in (9, 10))
        whole = shape.with_outcome(9)
        predictors = whole.drop(columns="y")
        study = hide(predictors, share=0.1, random_state=0).table.assign(y=whole["y"])
        matrix = pd.get_dummies(predictors, drop_first=True, dtype=float)
        tables = {"holed": holed, "new": new, "whole": whole, "study": study, "matrix": matrix}
        total = shape.table(9).iloc[:, -2:].sum(axis=1)
        tables |= {
            "long": _as_trial(holed),
            "summed": holed.assign(total=total.round(3).mask(holed.index % 5 == 0)),
        }
        for name, table in tables.items():
            table.to_csv(folder / f"{name}.csv", index=False, na_rep="NA")
        return cls(**tables, folder=folder, threads=threads)

    @property
    def options(self) -> dict[str, Any]:
        return {"n_jobs": self.threads, "progress": False}

    @cached_property
    def model(self) -> qstat.DPPMissForest:
        model = qstat.DPPMissForest(**self.options).fit(self.holed)
        model.save(self.folder / "model.qstat", patient_values=True)  # The table is simulated.
        return model

    @cached_property
    def missforest_seconds(self) -> float:
        return _in_r(
            lambda: rbridge.MissForest(n_jobs=self.threads, random_state=0).fit_transform(self.holed)
        )


def _as_trial(table: pd.DataFrame) -> pd.DataFrame:
    rng, (patient, visit) = np.random.default_rng(0), np.divmod(np.arange(len(table)), 4)
    score = rng.normal(size=len(table))[patient] + 0.3 * visit * (patient % 2) + rng.normal(size=len(table))
    has_left = (patient % 5 == 0) & (visit > 1)
    arm = np.where(patient % 2, "drug", "placebo")
    return table.assign(
        patient=patient, visit=visit, arm=arm, score=np.where(has_left, np.nan, score.round(2))
    )


class Job(NamedTuple):
    python: Callable[[], Any]
    peer_seconds: Callable[[], float] | None
    command: str | None  # the arguments of `qstatkit`


def _in_r(work: Callable[[], Any]) -> float:
    try:
        work()
    except rbridge.RTimeoutError:
        return np.inf
    return rbridge.last_seconds()


def impute(on: Inputs) -> Job:
    """missForest"""
    command = f"impute holed.csv -o out.csv --threads {on.threads}"
    return Job(lambda: qstat.impute(on.holed, **on.options), lambda: on.missforest_seconds, command)


def best(on: Inputs) -> Job:
    """missForest"""
    command = f"impute holed.csv -o out.csv --threads {on.threads} --effort best"
    return Job(
        lambda: qstat.impute(on.holed, effort="best", **on.options), lambda: on.missforest_seconds, command
    )


def long_table(on: Inputs) -> Job:
    command = f"impute long.csv -o out.csv --threads {on.threads} --clusters patient --time visit"
    return Job(lambda: qstat.impute(on.long, clusters="patient", time="visit", **on.options), None, command)


def rules(on: Inputs) -> Job:
    formula = "+".join(on.holed.columns[-2:])
    command = f"impute summed.csv -o out.csv --threads {on.threads} --derived total={formula}"
    return Job(lambda: qstat.impute(on.summed, derived={"total": formula}, **on.options), None, command)


def strategy(on: Inputs) -> Job:
    given = {"clusters": "patient", "time": "visit", "by": "arm", "outcome": "score", "reference": "placebo"}
    given["strategy"] = "jump-to-reference"
    flags = " ".join(f"--{name} {value}" for name, value in given.items())
    return Job(
        lambda: qstat.multiple_impute(on.long, _M, **given, **on.options),
        None,
        f"impute long.csv --m {_M} -o out.csv --threads {on.threads} {flags}",
    )


def intervals(on: Inputs) -> Job:
    command = f"impute new.csv --model model.qstat -o out.csv --threads {on.threads} --intervals"
    model = on.model
    return Job(lambda: model.predict_interval(on.new), None, command)


def on_circuits(on: Inputs) -> Job:
    """missForest"""
    matchgate = QuantumSampler(deterministic=True, verbose=False)
    command = f"impute holed.csv -o out.csv --threads {on.threads} --backend matchgate"
    return Job(
        lambda: qstat.impute(on.holed, sampler=matchgate, **on.options),
        lambda: on.missforest_seconds,
        command,
    )


def new_rows(on: Inputs) -> Job:
    """miceforest"""
    model = on.model

    def peer() -> float:
        kernel = miceforest_kernel(on.holed, on.threads, for_new_rows=True)
        return seconds(lambda: miceforest_new_rows(kernel, on.new))

    command = f"impute new.csv --model model.qstat -o out.csv --threads {on.threads}"
    # On the wide table, miceforest outgrows 24 GB of memory.
    return Job(lambda: model.transform(on.new), peer if on.holed.shape[1] < 250 else None, command)


def multiple(on: Inputs) -> Job:
    """mice's pmm"""
    peer = rbridge.Mice("pmm", m=_M, n_jobs=on.threads, random_state=0, timeout=_MOST_SECONDS)
    return Job(
        lambda: qstat.multiple_impute(on.holed, _M, **on.options),
        lambda: _in_r(lambda: peer.multiple_impute(on.holed)),
        f"impute holed.csv --m {_M} -o out.csv --threads {on.threads}",
    )


def forest(on: Inputs) -> Job:
    """scikit-learn's forest"""

    def work(kind: type) -> Any:
        return kind(n_jobs=on.threads, random_state=0).fit(on.matrix, on.whole["y"]).predict(on.matrix)

    return Job(
        lambda: work(qstat.DPPForestRegressor), lambda: seconds(lambda: work(RandomForestRegressor)), None
    )


def sampler(on: Inputs) -> Job:
    """DPPy"""
    matrix = on.matrix.to_numpy()

    def peer() -> None:
        with redirect_stdout(None):  # DPPy prints what it computes.
            process, rng = FiniteDPP("likelihood", L_gram_factor=matrix.T), np.random.RandomState(0)
        for _ in range(_DRAWS):
            process.sample_exact_k_dpp(_K, random_state=rng)

    return Job(lambda: qstat.dpp.sample(matrix, _K, _DRAWS), lambda: seconds(peer), None)


def qglm(on: Inputs) -> Job:
    """statsmodels' plain GLM"""
    formula = f"y ~ {' + '.join(on.whole.columns[:-1])}"
    return Job(
        lambda: qstat.QGLM.from_formula("y ~ .", on.whole).bse,
        lambda: seconds(
            lambda: sm.GLM.from_formula(formula, on.whole, family=sm.families.Poisson()).fit().bse
        ),
        "qglm whole.csv --formula y~.",
    )


def penalty(on: Inputs) -> Job:
    return Job(
        lambda: qstat.QGLM.from_formula("y ~ .", on.whole, penalty="auto"),
        None,
        "qglm whole.csv --formula y~. --penalty auto",
    )


def _comparison(on: Inputs, kind: str, name: str, method: str) -> Job:
    def work() -> None:
        compare = getattr(qstat, f"compare_{kind}")
        result = compare(getattr(on, name), "y", methods=[method], n_repeats=_REPEATS, **on.options)
        result.to_html(on.folder / "page.html")

    options = f"--target y --methods {method} --repeats {_REPEATS} --threads {on.threads}"
    return Job(work, None, f"compare {kind} {name}.csv -o page.html {options}")


def compare_imputers(on: Inputs) -> Job:
    return _comparison(on, "imputers", "study", "detdpp-missforest")


def compare_regressors(on: Inputs) -> Job:
    return _comparison(on, "regressors", "whole", "QGLM")


# A feature's docstring names its peer.
FEATURES: dict[str, Callable[[Inputs], Job]] = {
    feature.__name__: feature
    for feature in (
        *(impute, best, long_table, rules, on_circuits, new_rows, intervals, multiple, strategy),
        *(forest, sampler, qglm, penalty, compare_imputers, compare_regressors),
    )
}
