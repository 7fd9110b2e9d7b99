"""Labels that belong to few patients, however many rows they have: keeping them out of a model, yet copying them."""

from collections.abc import Hashable
from dataclasses import replace
from typing import Any

import numpy as np

from qstat.arrays import Floats, Ints
from qstat.imputation.clusters.constants import VARIES, copy_known
from qstat.imputation.clusters.source import Source
from qstat.imputation.clusters.trend import LEAST_PATIENTS
from qstat.imputation.clusters.visits import Visits
from qstat.imputation.engine.privacy import with_common_labels
from qstat.tables import Column, Schema, column_keys
from qstat.tables.column import Labels
from qstat.tables.frames import open_frame


def without_patients_labels(source: Source, schema: Schema, patient: Hashable, *, is_private: bool) -> Schema:
    """A column with about a label a patient is a second id. A private model also loses labels of a few patients."""
    if not any(len(column.levels) > (0 if is_private else LEAST_PATIENTS) for column in schema.modelled):
        return schema
    table, values = source.sample(schema, patient)
    patients = np.unique(column_keys(table, patient), return_inverse=True)[1]
    sizes, counts, names = np.bincount(patients), [], []
    for column, own in zip(schema.modelled, values, strict=True):
        known, n_levels = own >= 0, len(column.levels)
        pairs = (
            np.unique(patients[known] * n_levels + own[known].astype(np.int64)) if n_levels else patients[:0]
        )
        counts.append(np.bincount(pairs % max(1, n_levels), minlength=n_levels))
        n_present, n_holders = np.count_nonzero(counts[-1]), len(np.unique(pairs // max(1, n_levels)))
        if n_present > max(2 * LEAST_PATIENTS, 0.9 * n_holders) and len(pairs) == n_holders:
            names.append(column.name)
        elif (
            n_levels and len(patients) < source.n_rows
        ):  # The sample may lack a label that many patients have.
            tally = source.tally(column.name)
            rows = dict(zip(tally.values.tolist(), tally.counts, strict=True))
            counts[-1] = np.maximum(
                counts[-1], [rows.get(level, 0) // sizes.max() for level in column.levels]
            )
    schema = with_common_labels(schema, counts) if is_private else schema
    reason = "each patient has a label of their own"
    columns = (
        Column(c.name, "id", reason=reason, dtype=c.dtype) if c.name in names else c for c in schema.columns
    )
    return Schema(columns, named=schema.named)


def own_constants(
    schema: Schema, table: Any, values: Floats, constants: Ints, visits: Visits
) -> tuple[Schema, dict[int, Floats]]:
    """Each constant with its known values copied, for new rows. The schema gains the labels that it had not seen."""
    columns, copied = list(schema.columns), {}
    for j in np.flatnonzero((constants != VARIES) & np.isnan(values).any(axis=1)).tolist():
        column, own = schema.modelled[j], values[j].copy()
        if column.levels and (unseen := own < 0).any():
            frame, position = open_frame(table), columns.index(column)
            cells = frame.labels(frame.names.index(column.name) if schema.named and frame.named else position)
            assert isinstance(cells, Labels)
            new, places = np.unique(cells.codes[unseen], return_inverse=True)
            own[unseen] = len(column.levels) + places
            levels = (*column.levels, *(cells.labels[code] for code in new))
            columns[position] = replace(column, levels=levels, high=len(levels) - 1)
        copy_known(own, *visits.grouped(constants[j]))
        copied[j] = own
    return schema if columns == list(schema.columns) else Schema(columns, named=schema.named), copied
