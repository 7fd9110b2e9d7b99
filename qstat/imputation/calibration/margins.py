"""How observed numbers lie against the values that rules leave to them."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np

from qstat.arrays import Bools, Floats, Ints
from qstat.imputation.calibration.quantiles import LOG_ODDS, smoothed_quantiles
from qstat.imputation.calibration.step import thinned
from qstat.imputation.engine.filling import Filling
from qstat.imputation.engine.units import EncodedTable
from qstat.imputation.rules.referee import limits_of
from qstat.imputation.rules.rulebook import Known, Rulebook
from qstat.kernels import Threads

_MOST_ROWS, _TIED_SHARE = 1000, 0.01
NO_TIES = np.zeros(2, bool)


@dataclass(frozen=True)
class Margins:
    """A step that fills nothing, as a `Calibration` is."""

    columns: Ints  # one
    rounding: Floats  # the quantile curve of the observed value less a formula's, which rounded cells put off
    ties: Bools  # (2,) whether values are found at their low and high limit, as a first value may be the highest

    def apply(self, filling: Filling, threads: Threads) -> None:
        pass


def ties_among(steps: Iterable[object]) -> dict[int, Bools]:
    return {int(step.columns[0]): step.ties for step in steps if isinstance(step, Margins)}


def margins(rules: Rulebook | None, table: EncodedTable) -> Iterator[Margins]:
    """For each number that has any. `table` has observed cells alone."""
    if rules is None:
        return
    for column, laws in sorted(rules.own.items()):
        described, rows = rules.schema.modelled[column], np.flatnonzero(~np.isnan(table.values[column]))
        if described.levels or not len(rows) or all(law.rule.kind == "only_if" for law in laws):
            continue
        kept, least = thinned(table, rows := rows[:_MOST_ROWS])
        values = table.values.take(rows[kept], axis=1)
        truth, values[column] = values[column].copy(), np.nan
        low, high = limits_of(rules, column, Known.of(values, {}), np.arange(len(truth)))
        errors = np.sort((truth - low)[low == high])
        is_settled = column in rules.in_equations and len(errors) >= 2 * least
        rounding = smoothed_quantiles(errors, least) if is_settled else np.zeros(len(LOG_ODDS))
        inner = (low < high) & (described.low < truth) & (truth < described.high)
        counts = np.count_nonzero(np.isclose([low, high], truth, rtol=1e-6, atol=0) & inner, axis=1)
        ties = counts >= max(least, _TIED_SHARE * len(truth))
        if rounding.any() or ties.any():
            yield Margins(np.array([column], np.int64), rounding, ties)
