"""How much data stands behind each level: for a tariff's base levels, and to keep rows out of saved files."""

from dataclasses import dataclass, field

import numpy as np

from qstat.arrays import Floats
from qstat.glm.design import Design
from qstat.glm.matrix import ModelMatrix
from qstat.glm.problem import Problem

# A mean over fewer rows than this gives a row away.
FEW_ROWS = 3
_GLANCE = 200


@dataclass(frozen=True)
class Support:
    """Both dictionaries have an entry for each category that is a term by itself, under its name."""

    volumes: dict[str, Floats] = field(default_factory=dict)
    """Each level's weight × exposure."""
    thin_levels: dict[str, list[int]] = field(default_factory=dict)
    thin_columns: list[int] = field(default_factory=list)
    """The columns that are 0 in all but a few rows."""

    @classmethod
    def of(cls, design: Design, matrix: ModelMatrix, problem: Problem) -> "Support":
        categories = design.main_categories
        counts = _nonzero_counts(matrix, [place for _, _, span in categories for place in span])
        support = cls(thin_columns=np.flatnonzero((counts > 0) & (counts < FEW_ROWS)).tolist())
        if not categories:
            return support
        totals = matrix.totals(volumes := problem.given_weights * problem.units)
        for factor, reduced, span in categories:
            levels, rows = totals[span], counts[span]
            if reduced:
                levels = np.append(max(volumes.sum() - levels.sum(), 0), levels)
                rows = np.append(len(matrix) - rows.sum(), rows)
            support.volumes[factor.name] = levels
            support.thin_levels[factor.name] = np.flatnonzero(rows < FEW_ROWS).tolist()
        return support


def _nonzero_counts(matrix: ModelMatrix, in_full: list[int]) -> Floats:
    """Exact for the columns `in_full`, and otherwise up to `FEW_ROWS`."""
    counts = np.zeros(matrix.width)
    counts[matrix.places] = np.count_nonzero(matrix.dense[:_GLANCE], axis=0)
    recount = counts < FEW_ROWS
    recount[in_full] = True
    for j in np.flatnonzero(recount[matrix.places]):
        counts[matrix.places[j]] = np.count_nonzero(matrix.dense[:, j] != 0)
    if matrix.indicators is not None:
        places = matrix.indicators.places
        counts[places] = np.bincount(matrix.indicators.cells.indices, minlength=len(places))
    return counts
