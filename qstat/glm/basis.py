"""The model matrix as the solver sees it: independent columns, centred and well conditioned."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.linalg import solve_triangular

from qstat.arrays import Bools, Floats
from qstat.glm.collinearity import (
    Collinear,
    independent_columns,
    is_well_conditioned,
    last_columns,
    null_space,
)
from qstat.glm.covariance import Information
from qstat.glm.matrix import Indicators, ModelMatrix, blocks
from qstat.glm.products import gram, level_sums


@dataclass(frozen=True)
class Basis:
    """Its coefficients are the intercept's if there is one, the dense columns', and then the indicators'."""

    columns: Floats
    """(k, rows): ones if there is an intercept, then (centred dense columns · transform)ᵀ."""
    indicators: Indicators | None
    intercept: bool
    transform: Floats
    centred: ModelMatrix
    """A copy of the whole model matrix, less `center`."""
    center: Floats
    spread: Floats
    collinear: Collinear
    moments: Information
    """The information under the rows' shares of the weight."""

    @property
    def size(self) -> int:
        return len(self.columns) + (0 if self.indicators is None else len(self.indicators.places))

    def linear(self, coefficients: Floats) -> Floats:
        values = coefficients[: len(self.columns)] @ self.columns
        if self.indicators is not None:
            values += self.indicators.cells @ coefficients[len(self.columns) :]
        return values

    def project(self, scores: Floats) -> Floats:
        """Each column's product with `scores`, of shape (rows,) or (rows, a few)."""
        if scores.ndim == 1:
            sums = self.columns @ scores
        else:  # BLAS has a quick path for small products.
            runs = blocks(len(scores), 2 * len(self.columns))
            sums = np.sum([self.columns[:, rows] @ scores[rows] for rows in runs], axis=0)
        return sums if self.indicators is None else np.concatenate([sums, self.indicators.cells.T @ scores])

    def information(self, weights: Floats) -> Information:
        return _information(self.columns, self.indicators, weights, gram(self.columns, weights))

    def on_rows(self, chosen: slice, shares: Floats) -> "Basis":
        """For fitting only, and with no indicators. `shares` are those of the chosen rows."""
        columns = np.ascontiguousarray(self.columns[:, chosen])
        return replace(
            self, columns=columns, moments=_information(columns, None, shares, gram(columns, shares))
        )

    def slopes(self, coefficients: Floats) -> Floats:
        """From the basis' coefficients, along the first axis, to those of the model matrix."""
        slopes = np.zeros((self.centred.width, *coefficients.shape[1:]))
        slopes[self.centred.places] = self.transform @ coefficients[int(self.intercept) : len(self.columns)]
        if self.indicators is not None:
            slopes[self.indicators.places] = coefficients[len(self.columns) :]
        return slopes

    def columns_along(self, step: Floats) -> Bools:
        """Which columns of the model matrix take part in a step of the basis' coefficients."""
        share = np.abs(self.slopes(step)) * self.spread
        return share > 1e-3 * share.max(initial=0)


def _information(
    columns: Floats, indicators: Indicators | None, weights: Floats, dense: Floats
) -> Information:
    width = len(columns)
    if indicators is None:
        return Information(dense, np.zeros((0, width)), np.zeros(0))
    n_narrow = len(indicators.places) - indicators.n_widest
    sums, totals = level_sums(columns, indicators.cells, n_narrow, weights)
    core = np.diag(np.append(np.zeros(width), totals[:n_narrow]))
    core[:width, :width] = dense
    core[width:] += sums[:n_narrow]
    core[:, width:] += sums[:n_narrow].T
    return Information(core, sums[n_narrow:], totals[n_narrow:])


def prepare(matrix: ModelMatrix, weights: Floats, intercept: bool, shrunk: bool = False) -> Basis:
    """With `shrunk`, a penalty will tell the indicators apart, so none of them counts as collinear."""
    shares = weights / weights.sum()
    basis = _centred(matrix, shares, intercept)
    if matrix.indicators is None or shrunk:
        return basis
    empty = matrix.indicators.places[matrix.indicators.cells.T @ shares == 0]
    left_out: Collinear = {place: [] for place in empty.tolist()}
    known = basis.collinear
    reduced = _centred(matrix.without(empty), shares, intercept) if left_out else basis
    ways = null_space(reduced.moments)
    if ways.size:
        left_out |= last_columns(reduced.slopes(ways) * reduced.spread[:, None])
        reduced = _centred(matrix.without([*left_out, *known]), shares, intercept)
    if not left_out:
        return basis
    # Leaving a term out later may bring a collinear column back, so the copy keeps them all.
    transform = np.zeros((len(matrix.places), reduced.transform.shape[1]))
    transform[np.isin(matrix.places, reduced.centred.places)] = reduced.transform
    return replace(
        reduced,
        transform=transform,
        centred=basis.centred,
        collinear=dict(sorted((known | left_out).items())),
    )


def _centred(matrix: ModelMatrix, shares: Floats, intercept: bool) -> Basis:
    (n_rows, width), first = matrix.dense.shape, int(intercept)
    # One memory order gives one order of sums, so a frame and its array get the very same fit.
    columns = np.empty((first + width, n_rows))
    columns[:first], own = 1, columns[first:]
    for rows in blocks(n_rows, width):
        own[:, rows] = matrix.dense[rows].T
    center, spread = np.zeros(matrix.width), np.ones(matrix.width)
    if intercept:
        center[matrix.places] = own @ shares
        own -= center[matrix.places, None]
    moments = gram(columns, shares)
    spread[matrix.places] = sizes = np.sqrt(moments.diagonal()[first:])
    scale = np.divide(1, sizes, out=np.zeros(width), where=sizes > 1e-11 * np.abs(center[matrix.places]))

    transform, collinear = np.eye(width), {}
    if not is_well_conditioned(moments[first:, first:] * np.outer(scale, scale)):
        triangle, found = independent_columns(own, scale, shares)
        collinear = {int(matrix.places[j]): matrix.places[by].tolist() for j, by in found.items()}
        kept = [j for j in range(width) if j not in found]
        transform = np.zeros((width, len(kept)))
        if kept:
            transform[kept] = scale[kept, None] * solve_triangular(triangle, np.eye(len(kept)))
        columns = np.ones((first + len(kept), n_rows))
        for rows in blocks(n_rows, width):
            np.matmul(transform.T, own[:, rows], out=columns[first:, rows])
        moments = gram(columns, shares)
    coded, centred = matrix.indicators, replace(matrix, dense=own.T)
    information = _information(columns, coded, shares, moments)
    return Basis(columns, coded, intercept, transform, centred, center, spread, collinear, information)


def constant(weights: Floats, intercept: bool = True) -> Basis:
    """The basis of a model with no predictor."""
    return prepare(ModelMatrix.of_array(np.empty((len(weights), 0))), weights, intercept)
