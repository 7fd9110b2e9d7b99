"""Filling each partition by itself, or each patient's rows together, lazily."""

from collections.abc import Callable, Hashable, Mapping
from functools import partial
from typing import Any

import pandas as pd

from qstat.errors import InputError
from qstat.imputation import indicators
from qstat.imputation.model import Model
from qstat.partitioned.regrouping import map_clusters
from qstat.partitioned.tasks import check_frame, dd, located, shared
from qstat.tables import Schema
from qstat.tables.frames import is_partitioned


def transform(model: Model, table: Any, *, where: Any = None) -> Any:
    """A lazy Dask DataFrame with the same partitions and index."""
    check_frame(table)
    flags, masks = _split_where(where, table)
    empty = dd.utils.make_meta(table)
    # Filling no rows gives the result's types, and refuses a table that lacks a column.
    meta = _filled(empty, model, flags | dict.fromkeys(masks, True))
    if model.clustering and (name := model.clustering.kept_together(model.schema)) in list(table.columns):
        fill = partial(_filled_cluster_rows, model=model, flags=flags, names=list(masks))
        return map_clusters(fill, table, name, list(masks.values()), meta)
    arguments = (shared(model), shared(flags), shared(list(masks)), *masks.values())
    return table.map_partitions(_fill_partition, *arguments, meta=meta, enforce_metadata=False)


def map_rows(answer: Callable[[Model, pd.DataFrame], pd.DataFrame], model: Model, table: Any) -> Any:
    """What `answer` says of each row, lazily. It sees all of a patient's rows at once."""
    check_frame(table)
    meta = answer(model, dd.utils.make_meta(table))
    if model.clustering and (name := model.clustering.kept_together(model.schema)) in list(table.columns):
        return map_clusters(partial(_answered, answer=answer, model=model), table, name, [], meta)
    return table.map_partitions(
        _answered, None, shared(answer), shared(model), meta=meta, enforce_metadata=False
    )


def _answered(
    part: pd.DataFrame, _masks: Any, answer: Callable[..., pd.DataFrame], model: Model
) -> pd.DataFrame:
    return answer(model, part)


def with_indicators(model: Model, table: Any, filled: Any) -> Any:
    meta = indicators.with_indicators(model, dd.utils.make_meta(table), dd.utils.make_meta(filled))
    return table.map_partitions(_marked, filled, shared(model), meta=meta, enforce_metadata=False)


def _marked(part: pd.DataFrame, filled: pd.DataFrame, model: Model) -> pd.DataFrame:
    return indicators.with_indicators(model, part, filled)


def _fill_partition(
    part: pd.DataFrame,
    model: Model,
    flags: dict[Hashable, Any],
    names: list[Hashable],
    *masks: pd.Series,
    partition_info: Any = None,
) -> pd.DataFrame:
    with located(partition_info["number"]):
        return _filled(part, model, flags | dict(zip(names, masks, strict=True)))


def _filled_cluster_rows(
    part: pd.DataFrame,
    masks: list[pd.Series],
    *,
    model: Model,
    flags: dict[Hashable, Any],
    names: list[Hashable],
) -> pd.DataFrame:
    try:
        return _filled(part, model, flags | dict(zip(names, masks, strict=True)))
    except InputError as error:
        raise InputError(
            f"Among the rows of some patients, once they were brought together: {error}"
        ) from None


def _filled(part: pd.DataFrame, model: Model, where: dict[Hashable, Any]) -> pd.DataFrame:
    if wider := _types_with_room(model.schema, part):
        part = part.astype(wider).copy()
    # Dask runs partitions side by side, and the survey has warned already.
    return model.transform(part, where=where or None, n_jobs=1, warn=False)


def _split_where(where: Any, table: Any) -> tuple[dict[Hashable, Any], dict[Hashable, Any]]:
    """The columns with one flag for all rows, and those with a Dask Series of flags."""
    if where is None:
        return {}, {}
    if isinstance(where, Mapping | dd.DataFrame):
        by_name = {name: where[name] for name in where}
        masks = {name: rows for name, rows in by_name.items() if is_partitioned(rows)}
        flags = {name: rows for name, rows in by_name.items() if name not in masks}
        aligned = all(rows.divisions == table.divisions for rows in masks.values())
        if aligned and all(map(pd.api.types.is_scalar, flags.values())):
            return flags, masks
    raise InputError(
        "For a Dask DataFrame, `where` must be a Dask DataFrame with the same partitions, "
        "or map column names to True, False or such a Dask Series."
    )


def _types_with_room(schema: Schema, table: pd.DataFrame) -> dict[Hashable, Any]:
    """Types that only some partitions' fills would outgrow. Widened first, they stay alike in all."""
    wider: dict[Hashable, Any] = {}
    dtypes = table.dtypes.to_dict()
    for column in schema.modelled:
        dtype = dtypes.get(column.name)
        if isinstance(dtype, pd.CategoricalDtype):
            present = dtype.categories.tolist()
            if dd.utils.has_known_categories(table[column.name]) and not set(column.levels) <= set(present):
                trained = column.categories or column.levels
                order = trained if set(present) <= set(trained) else dict.fromkeys([*present, *trained])
                wider[column.name] = pd.CategoricalDtype(list(order), dtype.ordered)
        elif isinstance(dtype, pd.api.extensions.ExtensionDtype) and dtype.kind in "iu" and not column.whole:
            wider[column.name] = "Float64"
    return wider
