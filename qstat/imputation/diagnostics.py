"""What a fitted imputer can say about itself, as tables and sentences."""

from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from qstat.arrays import Floats
from qstat.imputation.chain import TRACED
from qstat.imputation.coding import Coding
from qstat.imputation.learners import LEAST_GAIN
from qstat.tables import Schema

if TYPE_CHECKING:
    from qstat.imputation.model import Model


def column_names(schema: Schema) -> pd.Index:
    return pd.Index([column.name for column in schema.modelled], name="column", tupleize_cols=False)


def _rounds(model: "Model") -> Floats:
    return np.count_nonzero(~np.isnan(model.trace_values[:, :, 0]), axis=0)


def column_summary(model: "Model") -> pd.DataFrame:
    rounds, limit = _rounds(model), model.chain.settings.max_iter
    stopped = np.select([rounds == 0, rounds < limit], ["nothing to fill", "no further gain"], "round limit")
    summary = {
        "role": [column.role for column in model.schema.modelled],
        "blanks": model.n_blank,
        "rounds": rounds,
        "oob_error": model.trace_values[np.maximum(rounds - 1, 0), np.arange(len(rounds)), 0],
        "stopped": stopped,
    }
    return pd.DataFrame(summary, column_names(model.schema))


def chain_traces(schema: Schema, coding: Coding, traces: list[Floats]) -> pd.DataFrame:
    """Fills are in the column's own units. A category counts its commonest level as 1, others as 0."""
    stacked = np.stack(traces)
    chains, rounds, columns = np.nonzero(~np.isnan(stacked[..., 0]))
    error, mean, sd = stacked[chains, rounds, columns].T
    centre, spread = coding.scaling[:, 2], np.where(coding.n_levels > 0, 1, coding.scaling[:, 3])
    places = {"chain": chains + 1, "round": rounds + 1, "column": column_names(schema)[columns]}
    figures = (error, mean * spread[columns] + centre[columns], sd * spread[columns])
    return pd.DataFrame(places | dict(zip(TRACED, figures, strict=True)))


def stop_reason(model: "Model") -> str:
    rounds, settings = _rounds(model), model.chain.settings
    if not rounds.any():
        return "No column had a blank to fill."
    if not settings.refines:
        return f"Every column ran the set {settings.max_iter} rounds."
    early = np.count_nonzero((rounds > 0) & (rounds < settings.max_iter))
    return (
        f"{early} of {np.count_nonzero(rounds)} columns stopped when a round cut their squared error by less than "
        f"{LEAST_GAIN:.0%}; {np.count_nonzero(rounds == settings.max_iter)} ran all {settings.max_iter} rounds."
    )


def decisions(model: "Model") -> list[str]:
    coding, log = model.chain.coding, []
    if model.n_training_rows < model.n_rows:
        log.append(
            f"The models learned from {model.n_training_rows:,} of the {model.n_rows:,} rows (`max_rows`)."
        )
    for column in model.schema.columns:
        use = f"is a {column.role}" if column.is_modelled else "is carried through untouched"
        log.append(f"Column {column.name!r} {use}: {column.reason}.")
    for j, column in enumerate(model.schema.modelled):
        low, high = coding.scaling[j, :2]
        if column.role == "category":
            if coding.n_levels[j] > max(2, coding.outputs[j]):
                log.append(
                    f"The {coding.n_levels[j]} levels of {column.name!r} share {coding.outputs[j]} dimensions."
                )
            continue
        if column.whole:
            log.append(f"Fills of {column.name!r} are rounded, as all its values are whole.")
        if column.low < low or column.high > high:
            log.append(
                f"The models read values of {column.name!r} beyond {low:.3g} to {high:.3g} as those limits."
            )
        if coding.starts[j + 1] - coding.starts[j] > 1:
            log.append(f"Column {column.name!r} is far from normal, so its normal score is a predictor too.")
    return log
