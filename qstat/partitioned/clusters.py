"""Finding clusters in a partitioned table, and gathering whole patients to learn from."""

from collections.abc import Hashable, Iterator, Mapping
from typing import Any

import numpy as np
import pandas as pd

from qstat.arrays import Ints
from qstat.imputation.clusters.choosing import Chosen
from qstat.imputation.clusters.source import Source, in_share
from qstat.imputation.engine.clustered import clustered
from qstat.imputation.engine.prepare import Prepared, infer_schema, with_rules
from qstat.imputation.engine.sample import ClusterSample
from qstat.imputation.options import Options
from qstat.imputation.rules.limits import mark_limits
from qstat.partitioned.survey import PartitionedTable, Survey
from qstat.partitioned.tasks import delayed, located, merged, shared
from qstat.tables import Schema, column_keys
from qstat.tables.choices import Choice
from qstat.tables.missing_codes import as_codes
from qstat.tables.tally import Tally


class _Surveyed(PartitionedTable):
    def tallies(self, choices: Mapping[int, Choice]) -> Iterator[tuple[int, Tally]]:
        return ((j, self.survey.tallies[self.names[j]]) for j in choices)


class PartitionedSource(Source):
    """One survey serves every question about the columns."""

    def __init__(self, table: Any, parts: list[Any], options: Options) -> None:
        codes = options.na if isinstance(options.na, Mapping) else {}
        self.survey = Survey.of(parts, {name: as_codes(own) for name, own in codes.items()})
        self.parts, self.census = parts, _Surveyed(table, parts)
        self.census.survey = self.survey
        self.names, self.n_rows = self.census.names, self.survey.n_rows

    def tally(self, name: Hashable) -> Tally:
        return self.survey.tallies[name]

    def rows_of(self, name: Hashable, share: float) -> pd.DataFrame:
        return merged(_joined, [delayed(_rows_in_share)(part, shared(name), share) for part in self.parts])

    def schema(self, options: Options) -> Schema:
        return infer_schema(self.census, options)


def prepared_clusters(
    source: PartitionedSource, chosen: Chosen, budget: int, n_blank: Ints, options: Options
) -> Prepared | None:
    assert chosen.layout is not None
    schema, (*sites, patient) = chosen.schema, chosen.layout.names(chosen.schema)[0]
    if any(
        source.tally(name).n_blank for name in sites
    ):  # Such rows cannot be sent to their site's partition.
        chosen = chosen._replace(shares_within_sites=False)
    sample = ClusterSample.of(budget, source.n_rows, n_blank, chosen.n_clusters)
    arguments = shared(schema), shared(patient), shared(sample)
    picks = [
        delayed(_sampled_rows)(part, *arguments, number, before)
        for number, (part, before) in enumerate(zip(source.parts, source.survey.rows_before, strict=True))
    ]
    table = merged(_joined, picks)
    read = schema.read(table, warn=False)
    matrix, marks = read.matrix, mark_limits(schema, read)
    if not (found := clustered(table, matrix.T, chosen, sample, n_blank, options)):
        return None
    prepared = Prepared(
        schema,
        found.table,
        np.isnan(matrix),
        found.rows,
        n_blank,
        clustering=found.clustering,
        is_whole=sample.share >= 1,
    )
    return with_rules(prepared, marks, options)


def _rows_in_share(part: pd.DataFrame, name: Hashable, share: float) -> pd.DataFrame:
    return part if share >= 1 else part[in_share(part, name, share)]


def _sampled_rows(
    part: pd.DataFrame,
    schema: Schema,
    patient: Hashable,
    sample: ClusterSample,
    number: int,
    rows_before: int,
) -> pd.DataFrame:
    with located(number, rows_before):
        mark_limits(schema, read := schema.read(part))
        return part[sample.marks(read.matrix.T, column_keys(part, patient), final=False)]


def _joined(parts: list[pd.DataFrame]) -> pd.DataFrame:
    return pd.concat([part for part in parts if len(part)] or parts[:1], ignore_index=True)
