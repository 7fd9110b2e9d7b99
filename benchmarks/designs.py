"""Simulated studies with known coefficients, in which about 35% of a predictor is missing at random."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.special import expit

N_ROWS = 500
SHARE_MISSING = 0.35


@dataclass(frozen=True)
class Design:
    simulate: Callable[[np.random.Generator], pd.DataFrame]
    terms: Callable[[pd.DataFrame], list[pd.Series]]
    truth: dict[str, float]
    logistic: bool = False


def _hide(rng: np.random.Generator, values: np.ndarray, cause: np.ndarray) -> np.ndarray:
    """The odds of a blank rise by a factor of e for each SD of `cause`, which is fully observed."""
    chance = expit((cause - cause.mean()) / cause.std() - 0.75)
    return np.where(rng.random(N_ROWS) < chance * SHARE_MISSING / chance.mean(), np.nan, values)


def _predictors(rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    z, other, noise = rng.normal(size=(3, N_ROWS))
    return 0.5 * z + np.sqrt(0.75) * other, z, noise


def _study(rng: np.random.Generator, y: np.ndarray, x: np.ndarray, z: np.ndarray) -> pd.DataFrame:
    cause = y / y.std() + 0.5 * z
    return pd.DataFrame({"y": y, "x": _hide(rng, x, cause), "z": z, "unrelated": rng.normal(size=N_ROWS)})


def _linear(rng: np.random.Generator) -> pd.DataFrame:
    x, z, noise = _predictors(rng)
    return _study(rng, 1 + x + 0.5 * z + noise, x, z)


def _logistic(rng: np.random.Generator) -> pd.DataFrame:
    x, z, _ = _predictors(rng)
    return _study(rng, (rng.random(N_ROWS) < expit(-0.5 + x + 0.5 * z)).astype(float), x, z)


def _interaction(rng: np.random.Generator) -> pd.DataFrame:
    x, z, noise = _predictors(rng)
    return _study(rng, 1 + x + 0.5 * z + 0.5 * x * z + noise, x, z)


def _skewed(rng: np.random.Generator) -> pd.DataFrame:
    x, z, noise = _predictors(rng)
    x = np.exp(0.6 * x)
    return _study(rng, 1 + x + 0.5 * z + noise, x, z)


def _categorical(rng: np.random.Generator) -> pd.DataFrame:
    _, z, noise = _predictors(rng)
    group = np.argmax(np.outer(z, [0, 0.5, -0.5]) + rng.gumbel(size=(N_ROWS, 3)), axis=1)
    table = _study(rng, np.array([0, 1, 2])[group] + 0.5 * z + noise, group, z)
    return table.assign(x=pd.Categorical.from_codes(table["x"].fillna(-1).astype(int), ["a", "b", "c"]))


def _chained(rng: np.random.Generator) -> pd.DataFrame:
    x, z, noise = _predictors(rng)
    treated = (rng.random(N_ROWS) < expit(0.5 * x)).astype(float)
    y = 1 + x + 0.5 * z + treated + noise
    return pd.DataFrame(
        {"y": _hide(rng, y, z), "x": _hide(rng, x, -z), "z": z, "treated": _hide(rng, treated, z)}
    )


DESIGNS = {
    "linear": Design(_linear, lambda t: [t.x, t.z], {"x": 1, "z": 0.5}),
    "logistic": Design(_logistic, lambda t: [t.x, t.z], {"x": 1, "z": 0.5}, logistic=True),
    "interaction": Design(_interaction, lambda t: [t.x, t.z, t.x * t.z], {"x": 1, "z": 0.5, "x:z": 0.5}),
    "skewed": Design(_skewed, lambda t: [t.x, t.z], {"x": 1, "z": 0.5}),
    "categorical": Design(
        _categorical, lambda t: [t.x == "b", t.x == "c", t.z], {"x=b": 1, "x=c": 2, "z": 0.5}
    ),
    "three columns": Design(_chained, lambda t: [t.x, t.z, t.treated], {"x": 1, "z": 0.5, "treated": 1}),
}


def analyse(design: Design, table: pd.DataFrame) -> tuple[np.ndarray, np.ndarray]:
    """The slopes of the design's true model, and their variances."""
    X, y = np.column_stack([np.ones(N_ROWS), *design.terms(table)]).astype(float), table["y"].to_numpy(float)
    if design.logistic:
        slopes = np.zeros(X.shape[1])
        for _ in range(7):
            mean = expit(X @ slopes)
            covariance = np.linalg.inv(X.T * (mean * (1 - mean)) @ X)
            slopes += covariance @ X.T @ (y - mean)
    else:
        covariance = np.linalg.inv(X.T @ X)
        slopes = covariance @ X.T @ y
        covariance *= np.sum((y - X @ slopes) ** 2) / (N_ROWS - X.shape[1])
    return slopes[1:], covariance.diagonal()[1:]
