"""Mixed tables for estimators that take numbers only."""

from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator
from sklearn.compose import ColumnTransformer
from sklearn.pipeline import Pipeline

from qstat.arrays import Floats
from qstat.compare.data import OutputError, is_category


class Encoding:
    """Numbers in SDs from their mean, and an indicator for each level (one in all for two levels)."""

    def __init__(self, table: pd.DataFrame) -> None:
        self.dtypes = table.dtypes
        self.scales = {
            name: (column.mean(), column.std(ddof=0) or 1.0)
            for name, column in table.items()
            if not is_category(column)
        }

    def _levels(self, name: Any) -> range:
        count = len(self.dtypes[name].categories)
        return range(1, 2) if count == 2 else range(count)

    def _widths(self) -> list[int]:
        return [1 if name in self.scales else len(self._levels(name)) for name in self.dtypes.index]

    def encode(self, table: pd.DataFrame, dtype: type = np.float64) -> Floats:
        """A blank is NaN in all of its column's places."""
        widths = self._widths()
        matrix: Floats = np.empty((len(table), sum(widths)), dtype)
        for name, block in zip(self.dtypes.index, np.hsplit(matrix, np.cumsum(widths)[:-1]), strict=True):
            if name in self.scales:
                mean, scale = self.scales[name]
                block[:, 0] = (table[name].to_numpy() - mean) / scale
            else:
                codes = table[name].cat.codes.to_numpy()
                np.equal(codes[:, None], self._levels(name), out=block)
                block[codes < 0] = np.nan
        return matrix

    def decode(self, matrix: Floats) -> pd.DataFrame:
        """A category takes the level with the largest indicator."""
        widths = self._widths()
        if matrix.shape[1] != sum(widths):
            raise OutputError(f"It returned {matrix.shape[1]} columns for {sum(widths)}.")
        columns = {}
        for (name, dtype), block in zip(
            self.dtypes.items(), np.hsplit(matrix, np.cumsum(widths)[:-1]), strict=True
        ):
            if name in self.scales:
                mean, scale = self.scales[name]
                columns[name] = block[:, 0] * scale + mean
            else:
                codes = block[:, 0] > 0.5 if len(dtype.categories) == 2 else block.argmax(axis=1)
                codes = np.where(np.isnan(block).any(axis=1), -1, codes)
                columns[name] = pd.Categorical.from_codes(codes, dtype=dtype)
        return pd.DataFrame(columns)


def takes_tables(estimator: Any) -> bool:
    """True for our estimators, R's, and pipelines that start with one or pick their own columns."""
    if isinstance(estimator, Pipeline):
        return isinstance(estimator[0], ColumnTransformer) or takes_tables(estimator[0])
    return any(kind.__module__.split(".")[0] in ("qstat", "rbridge") for kind in type(estimator).__mro__)


class EncodedImputer(BaseEstimator):
    """Runs an imputer such as KNNImputer on the encoding of a table."""

    def __init__(self, imputer: Any) -> None:
        self.imputer = imputer

    def fit_transform(self, table: pd.DataFrame) -> pd.DataFrame:
        self.encoding_ = Encoding(table)
        return self.encoding_.decode(np.asarray(self.imputer.fit_transform(self.encoding_.encode(table))))

    def transform(self, table: pd.DataFrame) -> pd.DataFrame:
        return self.encoding_.decode(np.asarray(self.imputer.transform(self.encoding_.encode(table))))


def typical_values(table: pd.DataFrame) -> dict[Any, Any]:
    """Each column's mean, or its most common level."""
    return {
        name: column.value_counts(sort=False).idxmax() if is_category(column) else column.mean()
        for name, column in table.items()
    }


class MeanFill(BaseEstimator):
    def fit_transform(self, table: pd.DataFrame) -> pd.DataFrame:
        self.values_ = typical_values(table)
        return self.transform(table)

    def transform(self, table: pd.DataFrame) -> pd.DataFrame:
        return table.fillna(self.values_)
