"""Which columns follow from earlier ones. As in R, the later of two is left out."""

from typing import TypeAlias

import numpy as np
from scipy.linalg import lapack, solve_triangular

from qstat.arrays import Floats
from qstat.glm.covariance import Information
from qstat.glm.matrix import blocks

Collinear: TypeAlias = dict[int, list[int]]
"""For each column that is left out, the earlier columns that determine it."""

# R's `lm` takes a column as collinear at this share of its length.
_COLLINEAR = 1e-7
# With less than this share of a column's variance its own, cross-products lose too many digits.
CLOSE = 1e-5
_NO_VARIANCE = 1e-10


def is_well_conditioned(correlation: Floats) -> bool:
    return not len(correlation) or lapack.dpotrf(correlation - CLOSE * np.eye(len(correlation)))[1] == 0


def independent_columns(columns: Floats, scale: Floats, shares: Floats) -> tuple[Floats, Collinear]:
    """The triangle of the independent columns' QR factors, by Gram–Schmidt from left to right."""
    factor = np.zeros((0, len(columns)))
    for rows in blocks(len(shares), min(len(columns), 32)):
        scaled = columns[:, rows].T * scale * np.sqrt(shares[rows, None])
        factor = np.linalg.qr(np.vstack([factor, scaled]), mode="r")
    size = len(factor)
    axes, triangle = np.zeros((size, size)), np.zeros((size, size))
    kept: list[int] = []
    collinear = {}
    for index, column in enumerate(factor.T):
        rank = len(kept)
        along = axes[:rank] @ column
        rest = column - along @ axes[:rank]
        rest -= (axes[:rank] @ rest) @ axes[:rank]
        length = np.linalg.norm(rest)
        if length > _COLLINEAR:
            axes[rank], triangle[:rank, rank], triangle[rank, rank] = rest / length, along, length
            kept.append(index)
        else:
            parts = solve_triangular(triangle[:rank, :rank], along) if rank else along
            collinear[index] = [kept[i] for i in np.flatnonzero(np.abs(parts) > 1e-6)]
    return triangle[: len(kept), : len(kept)], collinear


def null_space(moments: Information) -> Floats:
    """(coefficients, ways): the ways in which coefficients can move and change no row."""
    size, scales = len(moments.core), np.sqrt(moments.core.diagonal())
    scaled = moments.within_levels / np.outer(scales, scales)
    factor, pivots, rank = scaled, np.arange(1, size + 1), 0
    if scaled.diagonal().max(initial=0) > _NO_VARIANCE:
        factor, pivots, rank, _ = lapack.dpstrf(scaled, tol=_NO_VARIANCE)
    ways = np.eye(size)[:, rank:]
    if 0 < rank < size:
        ways[:rank] = -solve_triangular(factor[:rank, :rank], factor[:rank, rank:])
    ways = ways[np.argsort(pivots)] / scales[:, None]
    return np.vstack([ways, -moments.level_means @ ways])


def last_columns(ways: Floats) -> Collinear:
    """Reduce the null space from the last column back: each way then ends at a column to leave out."""
    ways, leads = ways.T.copy(), []
    for done in range(len(ways)):
        rest = ways[done:]
        rest /= np.abs(rest).max(axis=1, keepdims=True)
        lead = int(np.flatnonzero((np.abs(rest) > 1e-6).any(axis=0))[-1])
        best = done + int(np.abs(rest[:, lead]).argmax())
        ways[[done, best]] = ways[[best, done]]
        ways[done] /= ways[done, lead]
        others = np.setdiff1d(np.flatnonzero(ways[:, lead]), done)
        ways[others] -= np.outer(ways[others, lead], ways[done])
        leads.append(lead)
    return {
        lead: np.flatnonzero(np.abs(way[:lead]) > 1e-6).tolist()
        for lead, way in zip(leads, ways, strict=True)
    }
