"""What delimited text and sheets share: their cells were typed, and go into new files as they were."""

from collections.abc import Hashable
from functools import partial

import numpy as np
import pandas as pd

from qstat.arrays import Ints
from qstat.tables.files.formats import DELIMITED
from qstat.tables.files.layout import Header
from qstat.tables.files.origin import Changes, Origin
from qstat.tables.files.spelling import spell_fills


class TypedOrigin(Origin):
    def __init__(self, frame: pd.DataFrame, header: Header, decimal: str) -> None:
        super().__init__(frame)
        self.header = header
        self.decimal = decimal

    def typed(self, name: Hashable, rows: Ints) -> list[str]:
        raise NotImplementedError

    def spelled(self, name: Hashable, changes: Changes) -> tuple[Ints, list[str]]:
        """A column's changed cells, as positions among their distinct texts."""
        column, typed = self.frame.get(name), partial(self.typed, name)
        return spell_fills(changes.cells[name], column, typed, self.decimal, changes.match_decimals)

    def export(self, suffix: str, changes: Changes) -> pd.DataFrame:
        table = changes.table.copy(deep=False)
        for name, column in changes.table.items():
            if suffix in DELIMITED or (name in self.frame and pd.api.types.infer_dtype(column) == "string"):
                cells = np.full(len(table), None, object)
                rows = np.flatnonzero(column.notna()) if name in self.frame else np.array([], int)
                typed = self.typed(name, rows) if len(rows) else []
                cells[rows] = typed if suffix in DELIMITED else list(map(str.strip, typed))
                if name in changes.cells:
                    codes, texts = self.spelled(name, changes)
                    cells[changes.cells[name].index] = np.array([text or None for text in texts], object)[
                        codes
                    ]
                table[name] = pd.Series(cells, dtype=object)
        return table
