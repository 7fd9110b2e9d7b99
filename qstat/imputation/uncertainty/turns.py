"""The order in which blanks are drawn. Related blanks get different turns, so that each sees the other's draw."""

import numpy as np

from qstat.arrays import Bools, Floats, Ints
from qstat.imputation.clusters.clustering import Clustering
from qstat.imputation.clusters.constants import VARIES
from qstat.imputation.clusters.visits import Visits, openings
from qstat.imputation.engine.chain import Chain
from qstat.imputation.rules.laws import columns_in

NEVER = -1
# Each turn costs a pass through the chain. Beyond these, some blanks share a turn.
_TURNS_A_ROW, _TURNS_A_PATIENT = 16, 8


class Turns:
    """A patient's constants come first, then the columns that decide whether others apply, then the rest."""

    def __init__(self, chain: Chain, clustering: Clustering | None, n_columns: int) -> None:
        self._levels = clustering.constants if clustering else np.full(n_columns, VARIES)
        deciders: list[int] = []
        if rules := chain.rules:
            read = {j for condition in rules.applies.values() for j in columns_in(condition)}
            deciders = [j for j in rules.order if j in read]
        rest = [
            j for j in _related_in_turn(_correlations(chain)[:n_columns, :n_columns]) if j not in deciders
        ]
        self._constants = [j for j in deciders + rest if self._levels[j] != VARIES]
        self._deciders, self._rest = (
            [j for j in some if j not in self._constants] for some in (deciders, rest)
        )
        self.columns = self._constants + self._deciders + self._rest

    def of(self, blank: Bools, visits: Visits | None) -> Ints:
        """(columns, rows): the turn of each blank, or `NEVER`."""
        blank, turns = blank.copy(), np.empty(blank.shape, np.int64)
        start = np.zeros(blank.shape[1], np.int64)
        if visits:
            for turn, column in enumerate(self._constants):
                rows, clusters = visits.grouped(self._levels[column])
                blank[column, rows[~openings(clusters)]], turns[column] = False, turn  # The others copy it.
            rows = visits.order[blank[self._deciders + self._rest].any(axis=0)[visits.order]]
            patients = visits.patients[rows]
            # Visits that must share a turn are neighbours, so that each run goes on from the one before.
            ranks, counts = np.arange(len(rows)) - np.searchsorted(patients, patients), np.bincount(patients)
            start[rows] = ranks * _TURNS_A_PATIENT // np.maximum(counts[patients], _TURNS_A_PATIENT)
            start += len(self._constants)
        turns[self._deciders] = start + np.cumsum(blank[self._deciders], axis=0) - 1
        start += blank[self._deciders].sum(axis=0)
        turns[self._rest] = start + (np.cumsum(blank[self._rest], axis=0) - 1) % _TURNS_A_ROW
        return np.where(blank, turns, NEVER)


def _correlations(chain: Chain) -> Floats:
    """(columns, columns): the largest between their dimensions, unsigned."""
    starts, found = chain.coding.starts[:-1], np.zeros((chain.coding.n_dims,) * 2)
    for group in chain.start.groups:
        spread = np.sqrt(group.gaussian.covariance.diagonal() + 1e-12)
        found[np.ix_(group.dims, group.dims)] = np.abs(group.gaussian.covariance) / np.outer(spread, spread)
    return np.maximum.reduceat(np.maximum.reduceat(found, starts), starts, axis=1)


def _related_in_turn(correlations: Floats) -> list[int]:
    """Each column is followed by the one left that is closest to the last few."""
    order, pull = [], np.zeros(len(correlations))
    for _ in correlations:
        order.append(column := int(pull.argmax()))
        pull = pull / 2 + correlations[column]
        pull[column] = -np.inf
    return order
