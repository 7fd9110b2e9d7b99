"""A column's training rows as they would look with the column blank, as the rows to fill do."""

from typing import NamedTuple

import numpy as np

from qstat.arrays import Bools, Floats, Ints
from qstat.imputation.engine.filling import Filling
from qstat.imputation.engine.start import StartFit
from qstat.imputation.numerics.column_models import PackedModels, predict

_MOST_MASKED = 6  # companions; the others are only kept from the forest
_MOST_REPLAYED = 5  # models of a round


class Round(NamedTuple):
    """What one round did to the blanks, which masked rows must go through as well."""

    models: PackedModels
    replayed: Bools  # (models,) those that changed enough to matter
    oob: Floats  # what it made of the masked column, out of bag


class Masking:
    """The rows that observe `column`, without it and without the `absent` columns. Its models read `dims`."""

    def __init__(
        self, first: StartFit, filling: Filling, column: int, absent: Ints, dims: Ints, closeness: Floats
    ) -> None:
        self.first, self.filling, self.column, self.rows = first, filling, column, filling.observed(column)
        hidden = absent[np.argsort(-closeness[absent], kind="stable")[:_MOST_MASKED]] if len(absent) else ()
        self.hidden, self.closeness = filling.coding.dims_of([column, *hidden]), closeness.copy()
        self.closeness[absent], self.dims = 0, dims
        self.rounds: list[Round] = []
        self._kept: tuple[Floats, int] | None = None

    def after_rounds(self, *, keep: bool) -> Floats:
        """The masked rows after all `rounds`. With `keep`, the next call goes on from them."""
        coding, cases = self.filling.coding, self.filling.cases
        if self._kept is None:
            masked, self.variances = self.first.masked(self.hidden, coding.outputs[self.column], self.rows)
        masked, done = self._kept or (masked, 0)
        for models, replayed, oob in self.rounds[done:]:
            closeness = self.closeness[models.columns] * replayed
            chosen = (-closeness).argsort(kind="stable")[: min(_MOST_REPLAYED, np.count_nonzero(closeness))]
            predict(models, chosen, coding.starts, cases, self.rows, masked, masked)
            masked[:, coding.outputs_of(self.column)] = oob
        self._kept = (masked, len(self.rounds)) if keep else None
        return masked

    def release(self) -> None:
        self._kept = None
