"""Three simulated studies of clustered rows, each with blanks at random and an analysis of the whole table."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import pandas as pd

from qstat.arrays import Bools, Floats


class Estimate(NamedTuple):
    value: float
    variance: float
    df: int
    icc: float


class Study(NamedTuple):
    simulate: Callable[[np.random.Generator], tuple[pd.DataFrame, pd.DataFrame]]  # whole, and with blanks
    analyse: Callable[[pd.DataFrame], Estimate]
    truth: float


def _dropped(rng: np.random.Generator, log_odds: Floats) -> Bools:
    """(patients, visits): everyone comes once, and each visit's values decide whether they come again."""
    leaves = np.logical_or.accumulate(rng.logistic(size=log_odds.shape) < log_odds, axis=1)
    return np.column_stack([np.zeros(len(leaves), bool), leaves[:, :-1]])


def _long(time: Floats, y: Floats, **constants: Floats) -> pd.DataFrame:
    n_patients, n_visits = y.shape
    repeated = {name: values.repeat(n_visits) for name, values in constants.items()}
    ids = np.arange(1, n_patients + 1).repeat(n_visits)
    return pd.DataFrame(
        {"id": ids, "time": np.broadcast_to(time, y.shape).ravel(), **repeated, "y": y.ravel()}
    )


def _first_slope(y: Floats, columns: list[Floats], residuals: Floats) -> Estimate:
    """Least squares with a row a cluster, and the one-way intraclass correlation of (clusters, rows) `residuals`."""
    design = np.column_stack([*columns, np.ones(len(y))])
    coefficients, squares, *_ = np.linalg.lstsq(design, y, rcond=None)
    df = len(y) - design.shape[1]
    within = residuals.var(axis=1, ddof=1).mean()
    between = residuals.mean(axis=1).var(ddof=1) - within / residuals.shape[1]
    variance = squares[0] / df * np.linalg.inv(design.T @ design)[0, 0]
    return Estimate(coefficients[0], variance, df, between / (between + within))


def trial(rng: np.random.Generator) -> tuple[pd.DataFrame, pd.DataFrame]:
    """200 patients at 4 visits. The covariance is none that the imputer's model holds exactly."""
    weeks, arm, baseline = np.array([1.0, 2, 4, 6]), np.arange(200) % 2, rng.normal(18, 4, 200)
    correlation = [[1, 0.63, 0.56, 0.51], [0.63, 1, 0.71, 0.65], [0.56, 0.71, 1, 0.8], [0.51, 0.65, 0.8, 1]]
    errors = rng.multivariate_normal(np.zeros(4), correlation, 200) * [4.4, 5.8, 6.2, 6.7]
    y = (
        np.outer(arm, [0.1, -1.4, -2.2, -2.8])
        - [1.7, 2.8, 4.1, 4.8]
        - 0.3 * (baseline[:, None] - 18)
        + errors
    )
    whole = _long(weeks, y, arm=arm, baseline=baseline)
    gone = _dropped(rng, -1.9 + 0.18 * (y + 3) + 0.5 * (0.5 - arm[:, None]))
    return whole, whole.assign(y=whole["y"].mask(gone.ravel()))


def last_visit_effect(table: pd.DataFrame) -> Estimate:
    y, arm, baseline = (table[name].to_numpy(float).reshape(-1, 4) for name in ("y", "arm", "baseline"))
    return _first_slope(y[:, -1], [arm[:, 0], baseline[:, 0]], y - y.mean(axis=0))


def cohort(rng: np.random.Generator) -> tuple[pd.DataFrame, pd.DataFrame]:
    """150 patients at 6 irregular visits, with dropout, missed visits, and an exposure that 15% lack."""
    time = np.arange(6) + rng.uniform(-0.3, 0.3, (150, 6)) * (np.arange(6) > 0)
    exposure, age = rng.multivariate_normal([0, 0], [[1, 0.3], [0.3, 1]], 150).T
    level, slope = rng.multivariate_normal([0, 0], [[1, 0.1], [0.1, 0.16]], 150).T
    level, slope = level + 0.5 * exposure + 0.3 * age, slope + 0.3 + 0.2 * exposure
    y = level[:, None] + slope[:, None] * time + rng.normal(0, 0.8, time.shape)
    whole = _long(time, y, exposure=exposure, age=age)
    # A visit that was missed cannot have decided on dropout.
    missed = (rng.random(time.shape) < 0.1) & (time > 0)
    gone = _dropped(rng, np.where(missed, -np.inf, -2.6 + 0.5 * y)) | missed
    lacking = (rng.logistic(size=150) < -1.9 + 0.6 * age).repeat(6)
    return whole, whole.assign(y=whole["y"].mask(gone.ravel()), exposure=whole["exposure"].mask(lacking))


def effect_on_slope(table: pd.DataFrame) -> Estimate:
    y, time, exposure = (table[name].to_numpy(float).reshape(-1, 6) for name in ("y", "time", "exposure"))
    time = time - time.mean(axis=1, keepdims=True)
    slopes = (y * time).sum(axis=1) / (time**2).sum(axis=1)
    return _first_slope(slopes, [exposure.mean(axis=1)], y - y.mean(axis=0))


def centres(rng: np.random.Generator) -> tuple[pd.DataFrame, pd.DataFrame]:
    """40 sites of 20 patients. A fifth of the sites lack their volume, and a quarter of the patients y."""
    volume, x = rng.normal(size=40), rng.normal(0, 0.4, (40, 1)) + rng.normal(size=(40, 20))
    y = (0.4 * volume + rng.normal(0, 0.5, 40))[:, None] + 0.5 * x + rng.normal(size=x.shape)
    sites = np.arange(1, 41).repeat(20)
    whole = pd.DataFrame({"site": sites, "volume": volume.repeat(20), "x": x.ravel(), "y": y.ravel()})
    gone, lacking = rng.logistic(size=x.shape) < -1.3 + 0.8 * x, rng.permutation(40).repeat(20) < 8
    return whole, whole.assign(y=whole["y"].mask(gone.ravel()), volume=whole["volume"].mask(lacking))


def effect_of_volume(table: pd.DataFrame) -> Estimate:
    y, x, volume = (table[name].to_numpy(float).reshape(-1, 20) for name in ("y", "x", "volume"))
    return _first_slope(y.mean(axis=1), [volume.mean(axis=1), x.mean(axis=1)], y)


STUDIES = {
    "trial": Study(trial, last_visit_effect, -2.8),
    "cohort": Study(cohort, effect_on_slope, 0.2),
    "centres": Study(centres, effect_of_volume, 0.4),
}
