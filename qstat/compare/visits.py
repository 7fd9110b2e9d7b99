"""Comparing imputers on a long table: who sees the patients, how they drop out, and the usual rules of thumb."""

from collections.abc import Hashable
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, clone

from qstat.arrays import Bools, Floats, Ints
from qstat.compare.data import Names, is_category
from qstat.compare.encoding import typical_values
from qstat.imputation.clusters.choosing import choose
from qstat.imputation.clusters.constants import VARIES, constant_levels
from qstat.imputation.clusters.source import InMemory
from qstat.imputation.clusters.visits import Visits
from qstat.imputation.engine.prepare import infer_schema
from qstat.imputation.options import Options

CARRIED, INTERPOLATED, CLUSTER_MEAN = "carried forward", "interpolated", "cluster mean"


@dataclass(frozen=True)
class Long:
    """Each row's patient and time. The tables of a comparison find theirs here by their index."""

    visits: Visits
    patient: Hashable
    time: Hashable | None
    description: str

    @classmethod
    def find(cls, table: Any, clusters: Any, time: Any, exclude: Names, categorical: Names) -> Self | None:
        """None for a flat table, and for one whose few sites are just a category."""
        options = Options.of(clusters=clusters, time=time, exclude=exclude, categorical=categorical)
        schema, layout = choose(InMemory(table, infer_schema), options, for_new_rows=False, warn=False)[:2]
        if layout is None or schema.columns[layout.clusters[-1]].is_modelled:
            return None
        names, time = layout.names(schema)
        visits = layout.visits(schema, table, schema.read(table, warn=False).matrix.T)
        return cls(visits, names[-1], time, layout.describe(schema))

    def take(self, rows: Ints) -> Self:
        return replace(self, visits=self.visits.take(rows))

    def with_controls(self, methods: dict[str, Any], *, lookahead: bool) -> dict[str, Any]:
        """Our imputers are told the patients. The others have no use for them."""
        told = {
            label: WithPatients(method, self, lookahead) if _takes_clusters(method) else method
            for label, method in methods.items()
        }
        controls = (CLUSTER_MEAN,) if self.time is None else (CARRIED, INTERPOLATED)
        return told | {label: OwnValues(self, label) for label in controls if label not in told}

    def dropout_cells(self, table: pd.DataFrame, share: float, rng: np.random.Generator) -> Bools:
        """Random patients leave after a random visit, until `share` of the rows have only their constants."""
        order, patients = self.visits.grouped(-1)
        sizes = np.bincount(patients)
        stays, turns = rng.integers(1, np.maximum(sizes, 2)), rng.permutation(len(sizes))
        lost = (sizes - stays)[turns]
        stays[turns[np.cumsum(lost) - lost >= share * len(table)]] = len(table)
        gone = np.empty(len(table), bool)
        gone[order] = np.arange(len(order)) - (np.cumsum(sizes) - sizes)[patients] >= stays[patients]
        values = np.array([_numbers(column) for _, column in table.items()])
        return np.outer(gone, constant_levels(values, self.visits, lookahead=False) == VARIES)


def as_independent(methods: dict[str, Any]) -> dict[str, Any]:
    return {
        label: clone(method).set_params(clusters=False) if _takes_clusters(method) else method
        for label, method in methods.items()
    }


def _takes_clusters(method: Any) -> bool:
    return getattr(method, "preset", None) == "default" and getattr(method, "clusters", False) is not False


def _numbers(column: pd.Series) -> Floats:
    return (column.cat.codes.where(column.notna()) if is_category(column) else column).to_numpy(float)


class WithPatients(BaseEstimator):
    def __init__(self, imputer: Any, long: Long, lookahead: bool) -> None:
        self.imputer, self.long, self.lookahead = imputer, long, lookahead

    @property
    def sampler(self) -> Any:
        return self.imputer.sampler

    def fit_transform(self, table: pd.DataFrame) -> pd.DataFrame:
        lookahead = self.lookahead if self.imputer.lookahead is None else self.imputer.lookahead
        time = False if self.long.time is None else self.long.time
        self.imputer.set_params(clusters=[self.long.patient], time=time, lookahead=lookahead)
        return self.imputer.fit_transform(self._joined(table))[table.columns]

    def transform(self, table: pd.DataFrame) -> pd.DataFrame:
        return self.imputer.transform(self._joined(table))[table.columns]

    def predict_interval(self, table: pd.DataFrame, level: float) -> list[pd.DataFrame]:
        return [end[table.columns] for end in self.imputer.predict_interval(self._joined(table), level)]

    def _joined(self, table: pd.DataFrame) -> pd.DataFrame:
        joined, visits = table.copy(), self.long.visits
        joined[self.long.patient] = visits.patients[table.index]
        if visits.time is not None and self.long.time not in table:
            joined[self.long.time] = visits.time[table.index]
        return joined


class OwnValues(BaseEstimator):
    """Fills from the patient's own values by one of the rules of thumb, or else with the column's typical one."""

    def __init__(self, long: Long, rule: str) -> None:
        self.long, self.rule = long, rule

    def fit_transform(self, table: pd.DataFrame) -> pd.DataFrame:
        self.values_ = typical_values(table)
        return self.transform(table)

    def transform(self, table: pd.DataFrame) -> pd.DataFrame:
        visits = self.long.visits.take(table.index.to_numpy())
        rows, patients = table.iloc[visits.order], visits.patients[visits.order]
        before, after = rows.groupby(patients).ffill(), rows.groupby(patients).bfill()
        filled, numbers = before.fillna(after), rows.select_dtypes("float")
        if self.rule == CLUSTER_MEAN:
            filled[numbers.columns] = numbers.fillna(numbers.groupby(patients).transform("mean"))
            for name in rows.select_dtypes("category"):
                counts = pd.get_dummies(rows[name]).groupby(patients).transform("sum")
                filled[name] = rows[name].fillna(
                    counts.idxmax(axis=1).where(counts.any(axis=1)).astype(rows[name].dtype)
                )
        elif self.rule == INTERPOLATED and visits.time is not None:
            time = visits.time[visits.order, np.newaxis]
            seen = (0 * numbers + time).groupby(patients)
            along = ((time - seen.ffill()) / (seen.bfill() - seen.ffill())).fillna(0)
            line = before[numbers.columns] + along * (after[numbers.columns] - before[numbers.columns])
            filled[numbers.columns] = line.fillna(filled[numbers.columns])
        return filled.fillna(self.values_).loc[table.index]
