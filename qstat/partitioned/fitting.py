"""Fitting on the rows that one machine would choose, found without gathering the table.

The choice goes by a hash of each row, and counts the copies of a row. So the hashes alone are shuffled,
to bring copies together, and a further pass fetches the rows of the chosen ones.
"""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from qstat.arrays import Floats, Ints
from qstat.errors import InputError
from qstat.hashing import row_keys, with_copies_parted
from qstat.imputation.clusters.choosing import choose
from qstat.imputation.engine.prepare import Prepared, encoded_table, with_rules
from qstat.imputation.engine.privacy import keeps_patients_out, with_common_labels
from qstat.imputation.engine.sample import row_budget, training_rows
from qstat.imputation.fitting import fit_prepared
from qstat.imputation.model import Model
from qstat.imputation.options import Options
from qstat.imputation.rules.limits import mark_limits
from qstat.partitioned.clusters import PartitionedSource, prepared_clusters
from qstat.partitioned.tasks import check_frame, dd, delayed, located, merged, shared
from qstat.tables import Schema

_CELLS_A_BUCKET = 1_000_000
_Rows = tuple[Floats, Floats]  # a matrix, and the marks of its cells beyond a limit


def fit(table: Any, options: Options, *, for_new_rows: bool = True) -> Model:
    check_frame(table)
    parts = table.to_delayed()
    source = PartitionedSource(table, parts, options)
    chosen = choose(source, options, for_new_rows=for_new_rows)
    schema, survey = chosen.schema, source.survey
    if keeps_patients_out(options, for_new_rows=for_new_rows):
        schema = with_common_labels(schema, survey.level_counts(schema))
        chosen = chosen._replace(schema=schema)
    n_blank = survey.n_unknown(schema)
    # The paper's settings learn from every row, which here would gather the table.
    budget = options.max_rows or row_budget(survey.n_rows, len(n_blank))
    if not (prepared := chosen.layout and prepared_clusters(source, chosen, budget, n_blank, options)):
        matrix, marks = _training_sample(parts, schema, survey.rows_before, survey.n_rows, n_blank, budget)
        sample = encoded_table(matrix, options)
        rows = np.argsort(sample.sampling_keys())
        prepared = with_rules(Prepared(schema, sample, np.isnan(matrix), rows, n_blank), marks, options)
    # Partitions are filled as new rows are, even if the sample is the whole table.
    model = fit_prepared(prepared, options, for_new_rows=for_new_rows, fill=False)[0]
    survey.warn_of_blanks(schema)
    return replace(model, n_rows=survey.n_rows)


def _training_sample(
    parts: list[Any], schema: Schema, rows_before: list[int], n_rows: int, n_blank: Ints, budget: int
) -> _Rows:
    # A column that is at least half observed never needs more rows than the budget gives it.
    sparse = np.flatnonzero(n_blank > n_rows / 2)
    layout = shared(schema)
    hashed = [
        delayed(_hashed)(part, layout, sparse, number, before)
        for number, (part, before) in enumerate(zip(parts, rows_before, strict=True))
    ]
    meta = _hash_frame(np.empty((len(sparse), 0)), np.empty(0, np.int64))
    n_buckets = -(-n_rows * meta.shape[1] // _CELLS_A_BUCKET)
    buckets = dd.from_delayed(hashed, meta).shuffle("key", npartitions=n_buckets, shuffle_method="tasks")
    picks = [delayed(_pick_from_bucket)(bucket, budget) for bucket in buckets.to_delayed()]
    keys, copies = np.unique(merged(partial(_pick, budget=budget), picks)["key"], return_counts=True)
    wanted = shared(keys)
    rows, marks = merged(_distinct_rows, [delayed(_rows_with)(part, layout, wanted) for part in parts])
    if len(rows) != len(keys):
        raise InputError("The table changed while it was read. Write it to Parquet, or persist it, first.")
    return np.asfortranarray(np.repeat(rows, copies, axis=0)), marks


def _hash_frame(sparse_columns: Floats, keys: Ints) -> pd.DataFrame:
    """Each row's key, and whether it is observed in each sparse column."""
    observed = {f"observed {j}": ~np.isnan(values) for j, values in enumerate(sparse_columns)}
    return pd.DataFrame({"key": keys, **observed})


def _hashed(part: pd.DataFrame, schema: Schema, sparse: Ints, number: int, rows_before: int) -> pd.DataFrame:
    with located(number, rows_before):
        columns = _marked(part, schema)[0].T
    return _hash_frame(columns[sparse], row_keys(columns))


def _pick_from_bucket(bucket: pd.DataFrame, budget: int) -> pd.DataFrame:
    distinct = with_copies_parted(bucket["key"].to_numpy())
    return _pick([bucket.assign(distinct=distinct)], budget)


def _pick(candidates: list[pd.DataFrame], budget: int) -> pd.DataFrame:
    rows = pd.concat(candidates, ignore_index=True)
    observed = rows.drop(columns=["key", "distinct"]).to_numpy(bool).T
    return rows.take(training_rows(np.where(observed, 0.0, np.nan), rows["distinct"].to_numpy(), budget))


def _marked(part: pd.DataFrame, schema: Schema) -> _Rows:
    read = schema.read(part, warn=False)
    return read.matrix, mark_limits(schema, read)


def _rows_with(part: pd.DataFrame, schema: Schema, keys: Ints) -> _Rows:
    matrix, marks = _marked(part, schema)
    return _distinct_rows([(matrix[np.isin(row_keys(matrix.T), keys)], marks)])


def _distinct_rows(parts: list[_Rows]) -> _Rows:
    """One copy of each row, in the order of their keys."""
    matrix, marks = map(np.concatenate, zip(*parts, strict=True))
    firsts = np.unique(row_keys(np.ascontiguousarray(matrix.T)), return_index=True)[1]
    return matrix[firsts], np.unique(marks, axis=0)
