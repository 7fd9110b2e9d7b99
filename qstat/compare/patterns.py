"""Hiding cells together, as they go blank in real tables."""

import numpy as np
import pandas as pd

from qstat.arrays import Bools
from qstat.compare.data import is_category

_PANEL_SIZE = 3
_CANDIDATES = 5  # patterns offered to each row
_LEAST_INCOMPLETE_ROWS, _LEAST_BLANKS = 30, 100


def related_panels(table: pd.DataFrame) -> list[list[int]]:
    """The columns' positions in panels of three: the closest pair that is left, and the column closest to both."""
    codes = {
        j: c.cat.codes.where(c.notna()) if is_category(c) else c for j, (_, c) in enumerate(table.items())
    }
    closeness = pd.DataFrame(codes).rank().corr().abs().fillna(0).to_numpy(copy=True)
    np.fill_diagonal(closeness, -1)
    left, panels = list(range(len(closeness))), []
    while left:
        among = closeness[np.ix_(left, left)]
        panel = [left.pop(int(among.max(axis=1).argmax()))]
        # One panel of all the columns would leave nothing to fill from.
        while left and len(panel) < min(_PANEL_SIZE, len(closeness) - 1):
            panel.append(left.pop(int(closeness[np.ix_(panel, left)].mean(axis=0).argmax())))
        panels.append(panel)
    return panels


def panel_cells(table: pd.DataFrame, share: float, rng: np.random.Generator) -> Bools:
    """Each panel in its own `share` of the rows."""
    cells = np.zeros(table.shape, dtype=bool, order="F")
    for panel in related_panels(table):
        cells[np.ix_(_some_rows(len(table), share, rng), panel)] = True
    return cells


def has_patterns(table: pd.DataFrame) -> bool:
    """Whether the table has enough blanks to copy."""
    blank = table.isna().to_numpy()
    return bool(blank.any(axis=1).sum() >= _LEAST_INCOMPLETE_ROWS and blank.sum() >= _LEAST_BLANKS)


def pattern_cells(table: pd.DataFrame, share: float, rng: np.random.Generator) -> Bools:
    """`share` of the rows, each with the blanks of an incomplete row.

    A row keeps its own blanks too. Of a few patterns it takes the one that covers most of them, so that it ends
    up looking like a real row and not like two.
    """
    blank, rows = table.isna().to_numpy(), _some_rows(len(table), share, rng)
    offered = rng.choice(np.flatnonzero(blank.any(axis=1)), (_CANDIDATES, len(rows)))
    uncovered = np.array([(blank[rows] & ~blank[others]).sum(axis=1) for others in offered])
    cells = np.zeros(table.shape, dtype=bool, order="F")
    cells[rows] = blank[offered[uncovered.argmin(axis=0), np.arange(len(rows))]]
    return cells


def _some_rows(n_rows: int, share: float, rng: np.random.Generator) -> np.ndarray:
    return rng.choice(n_rows, max(1, round(share * n_rows)), replace=False)
