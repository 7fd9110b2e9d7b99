"""What a fitted imputer can say about itself, as tables and sentences."""

import numpy as np
import pandas as pd

from qstat.arrays import Ints
from qstat.imputation.engine.chain import Trace
from qstat.imputation.numerics.codes import Coding
from qstat.tables import Schema


def column_names(schema: Schema) -> pd.Index:
    return pd.Index([column.name for column in schema.modelled], name="column", tupleize_cols=False)


def column_summary(schema: Schema, trace: Trace, n_blank: Ints) -> pd.DataFrame:
    rounds, limit = trace.rounds, len(trace.oob_error)
    stopped = np.select([rounds == 0, rounds < limit], ["nothing to fill", "no further gain"], "round limit")
    summary = {
        "role": [column.role for column in schema.modelled],
        "blanks": n_blank,
        "rounds": rounds,
        "oob_error": trace.oob_error[np.maximum(rounds - 1, 0), np.arange(len(rounds))],
        "stopped": stopped,
    }
    return pd.DataFrame(summary, column_names(schema))


def chain_traces(schema: Schema, coding: Coding, traces: list[Trace]) -> pd.DataFrame:
    """Fills are in the column's own units. A category counts its commonest level as 1, others as 0."""
    stacked = Trace._make(np.stack(part) for part in zip(*traces, strict=True))
    chains, rounds, columns = fitted = np.nonzero(~np.isnan(stacked.oob_error))
    return pd.DataFrame(
        {
            "chain": chains + 1,
            "round": rounds + 1,
            "column": column_names(schema)[columns],
            "oob_error": stacked.oob_error[fitted],
            "fill_mean": stacked.fill_mean[fitted] * coding.spread[columns] + coding.centre[columns],
            "fill_sd": stacked.fill_sd[fitted] * coding.spread[columns],
        }
    )


def decisions(schema: Schema, coding: Coding, n_rows: int, n_training_rows: int) -> list[str]:
    log = []
    if n_training_rows < n_rows:
        log.append(f"The models learned from {n_training_rows:,} of the {n_rows:,} rows (`max_rows`).")
    for column in schema.columns:
        use = f"is a {column.role}" if column.is_modelled else "is carried through untouched"
        log.append(f"Column {column.name!r} {use}: {column.reason}.")
    for j, column in enumerate(schema.modelled):
        low, high = coding.low[j], coding.high[j]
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
                f"The models read the far-out values of {column.name!r} as less extreme than they are."
            )
        if coding.starts[j + 1] - coding.starts[j] > 1:
            log.append(f"Column {column.name!r} is far from normal, so its normal score is a predictor too.")
    return log
