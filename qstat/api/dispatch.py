"""A table in memory goes to `qstat.imputation`, and a Dask one to `qstat.partitioned`."""

from typing import Any

from qstat.imputation import fitting
from qstat.imputation.indicators import with_indicators
from qstat.imputation.model import Model
from qstat.imputation.options import Options
from qstat.tables.frames import is_partitioned


def fit(
    table: Any, options: Options, *, where: Any = None, for_new_rows: bool = True, fill: bool = True
) -> tuple[Model, Any]:
    """The fitted model and, with `fill`, the filled table."""
    if is_partitioned(table):
        from qstat import partitioned

        model = partitioned.fit(table, options, for_new_rows=for_new_rows)
        return model, transform(model, table, where=where) if fill else None
    model, fills = fitting.fit(table, options, where=where, for_new_rows=for_new_rows, fill=fill)
    return model, fills and fills.written_into(table)


def transform(model: Model, table: Any, *, where: Any = None, n_jobs: int | None = None) -> Any:
    if is_partitioned(table):
        from qstat import partitioned

        return partitioned.transform(model, table, where=where)
    return model.transform(table, where=where, n_jobs=n_jobs)


def marked(model: Model, table: Any, filled: Any) -> Any:
    """`filled`, with the columns of `add_indicator`."""
    if is_partitioned(table):
        from qstat import partitioned

        return partitioned.with_indicators(model, table, filled)
    return with_indicators(model, table, filled)
