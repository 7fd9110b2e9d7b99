"""What every pass over the partitions shares."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from qstat.errors import InputError, require

dd = require("dask.dataframe", "dask")
delayed = require("dask", "dask").delayed

_MERGED_AT_ONCE = 8


def check_frame(table: Any) -> None:
    if not isinstance(table, dd.DataFrame):
        raise InputError(
            f"Expected a Dask DataFrame, not a Dask {type(table).__name__}. "
            "Convert it with .to_frame() or dask.dataframe.from_dask_array."
        )


def shared(value: Any) -> Any:
    """`value` as one node of the graph: it travels once to a worker, and outlives the loss of any."""
    return delayed(value, traverse=False)


def merged(merge: Callable[[list[Any]], Any], parts: Sequence[Any]) -> Any:
    """Compute `merge` of the delayed `parts` in order, a few at a time, so that no task holds them all."""
    while True:
        starts = range(0, len(parts), _MERGED_AT_ONCE)
        parts = [delayed(merge)(list(parts[start : start + _MERGED_AT_ONCE])) for start in starts]
        if len(parts) == 1:
            return parts[0].compute()


@contextmanager
def located(number: int, rows_before: int | None = None) -> Iterator[None]:
    """Say in which partition an error lies, since its message counts rows from the partition's start."""
    try:
        yield
    except InputError as error:
        start = f", whose row 1 is the table's row {rows_before + 1:,}" if rows_before else ""
        raise InputError(f"In partition {number + 1}{start}: {error}") from None
