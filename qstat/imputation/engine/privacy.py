"""Keeping patients out of a model for new rows, which may be saved and passed on.

A mean and a covariance give back a whole row if some combination of columns is nonzero in that row alone. So
the model never learns from cells that single out fewer than five patients.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from qstat.arrays import Bools, Floats, Ints
from qstat.imputation.engine.coding import fit_coding
from qstat.imputation.engine.units import EncodedTable
from qstat.imputation.numerics.codes import Coding, coded_rows
from qstat.imputation.numerics.microaggregation import LEAST_ROWS
from qstat.imputation.options import Options
from qstat.tables import Schema

_NO_LEVELS = np.empty(0, np.int64)
_MOST_LEVERAGE = 0.9
_FEW_VALUES = 3  # A number and its normal score tell this many values apart, as labels would.


def keeps_patients_out(options: Options, *, for_new_rows: bool) -> bool:
    return for_new_rows and options.traits.keeps_patients_out


def with_common_labels(schema: Schema, counts: Sequence[Ints]) -> Schema:
    """Without the labels that few rows have. `counts` has each modelled column's rows by level."""
    changed = {}
    for column, own in zip(schema.modelled, counts, strict=True):
        levels = tuple(level for level, count in zip(column.levels, own, strict=True) if count >= LEAST_ROWS)
        if 0 < len(levels) < len(column.levels):
            reason = f"{column.reason}, and its labels of fewer than {LEAST_ROWS} rows are not kept"
            listed = tuple(label for label in column.categories if label in set(levels))
            changed[column.name] = replace(
                column, levels=levels, high=len(levels) - 1, categories=listed, reason=reason
            )
    return Schema((changed.get(c.name, c) for c in schema.columns), named=schema.named) if changed else schema


def level_counts(schema: Schema, values: Floats) -> list[Ints]:
    """Each modelled column's rows by level, from (columns, rows) values."""
    return [
        np.bincount(own[own >= 0].astype(int), minlength=len(column.levels)) if column.levels else _NO_LEVELS
        for column, own in zip(schema.modelled, values, strict=False)
    ]


def concealed(table: EncodedTable, n_levels: Ints) -> EncodedTable:
    """The training table, blank in each cell that would single out a few patients."""
    values = table.values.copy()
    patients = table.visits.patients if table.visits and table.n_units < table.n_rows else None
    for own, n_own in zip(values, n_levels, strict=True):
        if n_own:
            own[own < 0] = np.nan
        if n_own or len(np.unique(own[:50])) <= _FEW_VALUES + 1:
            own[_rare_cells(own, patients, any_number=n_own > 0)] = np.nan
    loners = _loners(values, n_levels)
    if (~np.isnan(values[:, ~loners])).any(axis=1).all():
        values[:, loners] = np.nan
    return replace(table, values=values)


def _rare_cells(values: Floats, patients: Ints | None, *, any_number: bool) -> Bools:
    rows, rare = np.flatnonzero(~np.isnan(values)), np.zeros(len(values), bool)
    distinct, places, counts = np.unique(values[rows], return_inverse=True, return_counts=True)
    if patients is not None:
        counts = np.bincount(np.unique(patients[rows] * len(distinct) + places) % len(distinct))
    is_nearly_constant = counts.sum() - counts.max() < LEAST_ROWS
    if counts.max() >= LEAST_ROWS and (any_number or is_nearly_constant or len(distinct) <= _FEW_VALUES):
        rare[rows] = counts[places] < LEAST_ROWS
    return rare


def _loners(values: Floats, n_levels: Ints) -> Bools:
    """Rows that alone break a linear relation, such as the one row in which two copies of a column differ."""
    coding = fit_coding(values, n_levels, plain=False)
    if values.shape[1] < 4 * coding.n_dims:  # Then every row has a high leverage.
        return np.zeros(values.shape[1], bool)
    coded = coded_rows(coding, values)[:, : coding.n_dims].astype(np.float64)
    coded = np.nan_to_num(coded - np.nanmean(coded, axis=0), copy=False)
    inverse = np.linalg.inv(coded.T @ coded + 1e-4 * np.eye(coding.n_dims))
    return np.einsum("ij,ij->i", coded @ inverse, coded) > _MOST_LEVERAGE


def blurred(coding: Coding, values: Floats) -> Coding:
    """With each quantile the mean of five values, and the clipping limits rounded, so that none is one row's."""
    low, high, quantiles = coding.low.copy(), coding.high.copy(), coding.quantiles.copy()
    for column in np.flatnonzero(coding.n_levels == 0):
        if np.isfinite(span := high[column] - low[column]):
            step = 10 ** np.floor(np.log10(span)) / 10
            low[column], high[column] = (
                np.floor(low[column] / step) * step,
                np.ceil(high[column] / step) * step,
            )
        ordered = np.sort(np.clip(values[column], low[column], high[column]))
        ordered = (ordered[: ordered.searchsorted(np.nan)] - coding.centre[column]) / coding.spread[column]
        first, last = (ordered.searchsorted(quantiles[column] + gap) for gap in (-1e-9, 1e-9))
        if len(ordered) >= LEAST_ROWS:
            around = np.clip(first - LEAST_ROWS // 2, 0, len(ordered) - LEAST_ROWS)[
                :, np.newaxis
            ] + np.arange(LEAST_ROWS)
            means = np.where(last - first >= LEAST_ROWS, quantiles[column], ordered[around].mean(axis=1))
            quantiles[column] = np.sort(means)
    return coding._replace(low=low, high=high, quantiles=quantiles)


def too_few_rows(schema: Schema, values: Floats, n_related: int) -> str:
    """Why no summary of these rows can hide them, if so. `n_related` is the most dimensions in one covariance."""
    if values.shape[1] < n_related + LEAST_ROWS:
        return f"it learned from only {values.shape[1]} rows"
    for column, own, counts in zip(schema.modelled, values, level_counts(schema, values), strict=False):
        if np.count_nonzero(~np.isnan(own)) < LEAST_ROWS:
            return f"column {column.name!r}, which you can exclude, has fewer than {LEAST_ROWS} values"
        if column.levels and counts.max() < LEAST_ROWS:
            return f"column {column.name!r}, which you can exclude, has no label that {LEAST_ROWS} rows share"
    return ""
