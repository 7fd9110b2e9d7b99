"""The result of multiple imputation."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, overload

import numpy as np
import pandas as pd

from qstat.arrays import Bools
from qstat.errors import InputError, unknown
from qstat.imputation.clusters.clustering import Clustering
from qstat.imputation.fills import Fills
from qstat.inference import mixing
from qstat.inference.shifting import shifted_fills
from qstat.tables import Schema
from qstat.tables.column import listing


@dataclass(frozen=True, eq=False, repr=False)
class Imputations(Sequence[Any]):
    """m filled tables of the input's kind. Fit one model on each, and give the results to `qstat.pool`.

    `multiple_impute` makes it. Index it or loop over it, as with a list.

    Attributes
    ----------
    original : table
        A copy of the input, with its blanks.
    cells : ndarray of bool
        (rows, modelled columns): those that were filled.
    schema : Schema
        What each column was taken for. See `schema.roles`.
    trace : DataFrame
        The mean and spread of each column's fills, by chain and round.
    rhat : DataFrame
        Whether each column's chains have mixed.

    Examples
    --------
    >>> import qstat
    >>> imputations = qstat.multiple_impute(qstat.datasets.clinic(100), m=3, random_state=1)
    >>> [bool(table["bmi"].isna().any()) for table in imputations], imputations.to_long().shape
    ([False, False, False], (400, 14))
    """

    original: Any  # a copy of the table with its blanks
    fills: Fills
    trace: pd.DataFrame  # a row a chain, round and column
    clustering: Clustering | None = field(default=None, kw_only=True)
    # Each table is built when first asked for, and kept, so that columns added to it stay.
    _built: dict[int, Any] = field(default_factory=dict, init=False)

    @property
    def schema(self) -> Schema:
        return self.fills.schema

    @property
    def cells(self) -> Bools:
        """(rows, modelled columns): those that were filled."""
        return self.fills.cells

    def __len__(self) -> int:
        return self.fills.m

    @overload
    def __getitem__(self, index: int) -> Any: ...
    @overload
    def __getitem__(self, index: slice) -> list[Any]: ...
    def __getitem__(self, index: int | slice) -> Any:
        chosen = range(len(self))[index]
        if isinstance(chosen, range):
            return [self[number] for number in chosen]
        if chosen not in self._built:
            self._built[chosen] = self.fills.written_into(self.original, chosen, warn=False)
        return self._built[chosen]

    def __repr__(self) -> str:
        n_columns = np.count_nonzero(self.cells.any(axis=0))
        return f"<{len(self)} imputations of {np.count_nonzero(self.cells):,} blanks in {n_columns} columns>"

    @property
    def rhat(self) -> pd.DataFrame:
        """Each column's split R-hat for the mean of its fills, and whether its chains count as mixed."""
        return mixing.rhat_table(self.trace)

    def plot_trace(self, columns: Sequence[Hashable] | None = None) -> Any:
        """Draw each chain's fills by round. Chains that have mixed cross each other freely, with no trend.

        Parameters
        ----------
        columns : list of names, optional
            By default, the six that mix worst.

        Returns
        -------
        matplotlib.figure.Figure
        """
        from qstat.inference.plots import plot_trace

        known = self.rhat["rhat"].sort_values(ascending=False).index.tolist()
        for name in columns or ():
            if name not in known:
                raise unknown("imputed column", name, known)
        return plot_trace(self.trace, self.rhat, list(columns or known[:6]))

    def to_long(self) -> pd.DataFrame:
        """Stack the tables, for `mice::as.mids` or `qstatkit pool`.

        Returns
        -------
        pandas.DataFrame
            With two more columns: `.imp` is 0 for the original, and `.id` counts rows from 1.
        """
        frames = [
            pd.DataFrame(t.to_pandas() if hasattr(t, "to_pandas") else t) for t in (self.original, *self)
        ]
        if taken := {".imp", ".id"} & set(frames[0].columns):
            raise InputError(
                f"The long format adds columns .imp and .id, and the table has {listing(taken)}."
            )
        # An index that holds ids is kept.
        long = pd.concat(frames, ignore_index=frames[0].index.equals(pd.RangeIndex(len(self.cells))))
        long.insert(0, ".imp", np.repeat(np.arange(len(frames)), len(self.cells)))
        long.insert(1, ".id", np.tile(np.arange(1, len(self.cells) + 1), len(frames)))
        return long

    def shifted(self, shift: Mapping[Hashable, Any], *, rows: Any = None) -> "Imputations":
        """Add to the fills of chosen columns, for a sensitivity analysis. Other columns do not move.

        Shifted fills may leave the observed range, but not `bounds`. In a two-level column, a shift of 0.2
        moves a fifth of the fills at the first level to the second, and −0.2 does the reverse.

        Parameters
        ----------
        shift : dict
            From a column to a number, a number for each row, or an expression of complete columns, such as
            "(arm == 'drug') * week / 4".
        rows : true or false for each row, or str, optional
            Shift only these rows. Text is a condition such as "arm == 'drug'".

        Returns
        -------
        Imputations
            New ones. These stay as they are.
        """
        return replace(self, fills=shifted_fills(self.fills, shift, rows, self.original))
