"""What a long gap in a patient's history, as after dropout, adds to the errors that were measured in training."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from qstat.arrays import Floats, Ints
from qstat.imputation.calibration.numbers import Distributions
from qstat.imputation.calibration.quantiles import LOG_ODDS, LOGISTIC, quantiles_at
from qstat.imputation.clusters.clustering import Clustering
from qstat.imputation.engine.chain import Chain
from qstat.imputation.engine.units import EncodedTable
from qstat.imputation.numerics.chance import uniforms

_MIDDLE = len(LOG_ODDS) // 2
_MOST_LOG = 20.0


class Gap(NamedTuple):
    """How far one number may have strayed unseen, in each row of a table."""

    sds: Floats
    medians: Floats | None  # of a number that strays by factors, whose `sds` are those of its log
    patients: Ints  # their keys

    def _curves(self, cells: Distributions, rows: Ints) -> Floats:
        strays = self.sds[rows, np.newaxis] * LOGISTIC
        if self.medians is None:
            return strays
        # The imputer may predict more than the history does, and a fall from there is larger too.
        return np.maximum(self.medians[rows], cells.curves[:, _MIDDLE])[:, np.newaxis] * np.expm1(
            np.minimum(strays, _MOST_LOG)
        )

    def widened(self, cells: Distributions, rows: Ints) -> Distributions:
        """Each cell's distribution on its own. The two errors are independent, so their squares add."""
        middle = cells.curves[:, [_MIDDLE]]
        reach = np.hypot(cells.curves - middle, self._curves(cells, rows))
        return cells._replace(curves=middle + np.sign(LOG_ODDS) * reach)

    def shifted(self, cells: Distributions, rows: Ints, seed: int) -> Distributions:
        """For joint draws: all of a patient's cells stray the same way, so that they make a course."""
        strays = quantiles_at(self._curves(cells, rows), uniforms(self.patients[rows], seed))
        return cells._replace(curves=cells.curves + strays[:, np.newaxis])


def gaps_in(chain: Chain, table: EncodedTable, clustering: Clustering | None) -> dict[int, Gap]:
    """For each number that is followed over visits, and has a blank of which less is known than is usual."""
    if not (clustering and table.visits and chain.start.groups):
        return {}
    (rows, series), gaps = clustering.series(table.visits), {}
    # Of a column's two scales the log comes last, and fits better.
    for column, history in {each.column: each for each in clustering.histories}.items():
        if len(history.levels) or not (blank := np.isnan(values := table.values[column, rows])).any():
            continue
        sds, medians = np.zeros((2, table.n_rows))
        sds[rows], medians[rows] = history.strays(values, series, lookahead=clustering.lookahead)
        if sds[rows[blank]].any():
            gaps[column] = Gap(sds, medians if history.logged else None, table.visits.keys)
    if not gaps:
        return {}
    shares = _untold(chain, table, clustering, list(gaps))
    return {
        j: gap._replace(sds=gap.sds * share) for (j, gap), share in zip(gaps.items(), shares, strict=True)
    }


def _untold(chain: Chain, table: EncodedTable, clustering: Clustering, columns: list[int]) -> Floats:
    """(columns, rows): the share of a gap's SD that is left once the visit's other measurements are known."""
    values = table.values.copy()
    values[len(clustering.constants) + clustering.adds_time :] = np.nan
    given = chain.start.first_fill(replace(table, values=values), chain.coding).variances[columns]
    values[[history.column for history in clustering.histories]] = np.nan
    alone = chain.start.first_fill(replace(table, values=values), chain.coding).variances[columns]
    # They tell less of one patient's change than of how patients differ, unless they all but settle the blank.
    return 1 - np.square(1 - np.sqrt(np.clip(given / np.maximum(alone, 1e-12), 0, 1)))
