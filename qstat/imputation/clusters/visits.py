"""Whose each row is, and when."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd

from qstat.arrays import Bools, Floats, Ints


@dataclass(frozen=True)
class Visits:
    """The innermost cluster is called the patient, even where it is a site or a school."""

    codes: Ints  # (levels, rows): each row's cluster, outermost first. A row with no id is a cluster alone.
    keys: Ints  # (rows,) a hash of the patient's id
    time: Floats | None  # (rows,) NaN where unknown; None for clusters with no time
    rank: Ints  # (rows,) rises through each patient's rows by time, and follows content, never position

    @classmethod
    def of(cls, keys: Ints, time: Floats | None, contents: Ints) -> Self:
        """`keys` are (levels, rows) hashes of the clusters, and `contents` hashes of the rows' values."""
        codes = np.array([np.unique(level, return_inverse=True)[1] for level in keys])
        patients = codes[-1]
        order = np.lexsort((contents, patients) if time is None else (contents, time, patients))
        # Patients follow their content too, so that new ids for the same people change nothing.
        totals = np.zeros(patients.max(initial=-1) + 1, np.int64)
        np.add.at(totals, patients, contents)
        places = np.argsort(np.argsort(totals, kind="stable"))
        rank = np.empty_like(order)
        rank[order[np.argsort(places[patients[order]], kind="stable")]] = np.arange(len(order))
        return cls(codes, keys[-1], time, rank)

    def take(self, rows: Ints) -> Self:
        time = None if self.time is None else self.time[rows]
        return type(self)(self.codes[:, rows], self.keys[rows], time, self.rank[rows])

    @cached_property
    def order(self) -> Ints:
        """The rows, one patient after another, each by time."""
        return np.argsort(self.rank, kind="stable")

    @cached_property
    def patients(self) -> Ints:
        """Each row's patient, numbered from 0 along `order`."""
        patients = np.empty_like(self.order)
        patients[self.order] = np.cumsum(openings(self.codes[-1][self.order])) - 1
        return patients

    @property
    def n_patients(self) -> int:
        return int(self.patients.max(initial=-1)) + 1

    def grouped(self, level: int) -> tuple[Ints, Ints]:
        """The rows, one cluster of that level after another, and a number for the cluster of each of them."""
        order, codes = self.order, self.codes[level]
        if level % len(self.codes) < len(self.codes) - 1:
            earliest = np.full(codes.max(initial=-1) + 1, len(order))
            np.minimum.at(earliest, codes[order], np.arange(len(order)))
            order = order[np.argsort(earliest[codes[order]], kind="stable")]
        return order, np.cumsum(openings(codes[order])) - 1


def openings(clusters: Ints) -> Bools:
    """Where each run of one cluster starts."""
    first = np.ones(len(clusters), bool)
    np.not_equal(clusters[1:], clusters[:-1], out=first[1:])
    return first


def cluster_means(values: Floats, clusters: Ints) -> Floats:
    """(clusters, columns) from (rows, columns), whose clusters come in runs."""
    starts = np.flatnonzero(openings(clusters))
    sizes = np.diff(starts, append=len(clusters))
    return np.add.reduceat(values, starts, dtype=np.float64) / sizes[:, np.newaxis]


def mixed(keys: Ints, others: Ints) -> Ints:
    """A hash of each pair."""
    return (pd.util.hash_array(pd.util.hash_array(keys).view(np.int64) ^ others) >> np.uint64(1)).astype(
        np.int64
    )
