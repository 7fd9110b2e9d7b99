"""Preparing a table whose rows come in clusters."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from qstat.arrays import Floats, Ints
from qstat.dpp.classical import as_sampler
from qstat.dpp.subsets import uses_chance
from qstat.imputation.clusters.choosing import Chosen
from qstat.imputation.clusters.clustering import Clustering, time_scale
from qstat.imputation.clusters.constants import VARIES, constant_levels
from qstat.imputation.clusters.layout import Layout
from qstat.imputation.engine.sample import ClusterSample
from qstat.imputation.engine.units import EncodedTable
from qstat.imputation.options import Options
from qstat.kernels import threads
from qstat.tables import Schema, column_keys

_PILED = 0.01  # of the values, at a floor or ceiling


class Clustered(NamedTuple):
    table: EncodedTable
    rows: Ints  # to learn from, by patient and time
    clustering: Clustering
    schema: Schema


def clustered(
    table: Any, values: Floats, chosen: Chosen, sample: ClusterSample, n_blank: Ints, options: Options
) -> Clustered | None:
    """None where the clusters would change nothing. `values` are the table's (modelled columns, rows)."""
    schema, layout = chosen.schema, chosen.layout
    assert layout is not None
    layout = Layout.of(schema, *layout.names(schema))  # The time may have lost its rare labels since.
    visits, patient = layout.visits(schema, table, values), schema.columns[layout.clusters[-1]]
    rows = visits.order
    if sample.share < 1:
        rows = rows[sample.marks(values, column_keys(table, patient.name), final=True)[rows]]
    trained, theirs = values.take(rows, axis=1), visits.take(rows)
    constants = constant_levels(trained, theirs, lookahead=chosen.lookahead)
    if not chosen.shares_within_sites:
        constants[constants != VARIES] = len(layout.clusters) - 1
    wanted = (n_blank > 0) | chosen.for_new_rows
    if patient.is_modelled and not chosen.for_pooling and (constants[wanted] == VARIES).all():
        return None  # The site is a predictor, as in any table.
    clustering = Clustering(layout, chosen.lookahead, constants, *time_scale(theirs))
    if chosen.follows_histories:
        with threads(options.n_jobs) as pool:
            clustering = clustering.with_histories(
                schema, trained, theirs, np.flatnonzero(wanted).tolist(), pool
            )
    if chosen.for_pooling and visits.time is not None:
        schema = _widened(schema, values, clustering)
    chosen.announce()
    varies = uses_chance(as_sampler(options.chosen_sampler))
    return Clustered(
        EncodedTable(clustering.extended(values, visits), varies, visits=visits), rows, clustering, schema
    )


def _widened(schema: Schema, values: Floats, clustering: Clustering) -> Schema:
    """Those who drop out go on to values that nobody was seen with. Draws held to the observed range are biased.

    An end stays if it is the user's, if values pile up on it, or if it is that of a share or a percentage.
    """
    columns = list(schema.columns)
    for j, column in enumerate(schema.modelled):
        position = columns.index(column)
        if (
            column.levels
            or column.bounded
            or clustering.constants[j] != VARIES
            or position == clustering.layout.time
        ):
            continue
        room, piled = (column.high - column.low) / 2, max(2, _PILED * np.count_nonzero(~np.isnan(values[j])))
        room = float(np.floor(room)) if column.whole else room
        low, high = column.low - room, column.high + room
        if column.low >= 0:
            low = max(low, column.low / 2 if not column.whole else float(min(column.low, 1)))
            high = min([high, *(top for top in (1.0, 100.0) if 0.8 * top <= column.high <= top)])
        low = column.low if np.count_nonzero(values[j] == column.low) > piled else low
        high = column.high if np.count_nonzero(values[j] == column.high) > piled else high
        columns[position] = replace(column, low=low, high=high)
    return Schema(columns, named=schema.named)
