"""QGLM for R, which evaluates the formula itself."""

from dataclasses import fields

import numpy as np

from qstat.arrays import Floats
from qstat.from_r.saved import from_bytes, to_bytes
from qstat.from_r.values import Fields, columns_of, frame_of, options_of
from qstat.glm import QGLM
from qstat.glm.estimator import save_whole
from qstat.glm.families import Family
from qstat.glm.result import TrainingRows


def fit(table: Fields, columns: Fields, options: Fields) -> Fields:
    """`columns` names the columns of `table` that hold the outcome, exposure, offset, weights and clusters."""
    model = QGLM(**options_of(options)).fit(frame_of(table), **columns)
    rows = model.training_rows
    return describe(model) | {
        "linear.predictors": rows.eta,
        "fitted.values": rows.mean,
        "prior.weights": rows.weights,
    }


def describe(model: QGLM) -> Fields:
    result = model.result_
    plain = {
        field.name: getattr(result, field.name) for field in fields(result) if field.name != "uncertainty"
    }
    return plain | {
        "saved": to_bytes(model, lambda file: save_whole(model, file)),
        "df_tests": result.df_tests,
        "table": columns_of(result.table()),
        "curve": columns_of(model.link_curve()),
    }


def save(saved: bytearray, path: str) -> None:
    from_bytes(saved).save(path)


def covariance(saved: bytearray) -> Floats:
    return from_bytes(saved).result_.covariance


def relativities(saved: bytearray, level: float) -> Fields:
    return columns_of(from_bytes(saved).relativities(level))


def lift(saved: bytearray, table: Fields, options: Fields) -> Fields:
    """`options` name the columns of `table` that hold the outcome, the weights and the groups."""
    found = from_bytes(saved).lift(frame_of(table), **options_of(options))
    groups = found.table.rename(index=str).reset_index(names="group")
    return {
        "table": columns_of(groups),
        "gini": found.gini,
        "balance": found.balance,
        "lorenz": columns_of(found.lorenz),
    }


def predict(saved: bytearray, table: Fields, options: Fields) -> Fields:
    return columns_of(from_bytes(saved).predict_interval(frame_of(table), **options_of(options)))


def predict_circuit(saved: bytearray, table: Fields) -> Floats:
    return from_bytes(saved).predict(frame_of(table))


def residuals(saved: bytearray, rows: Floats, kind: str) -> Floats:
    """`rows` has the columns outcome, weight, linear predictor and mean."""
    result = from_bytes(saved).result_
    family = Family.named(result.family, result.link, result.power, result.alpha)
    return TrainingRows(family, *np.transpose(rows)).residuals(kind)
