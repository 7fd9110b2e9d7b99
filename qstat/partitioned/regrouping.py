"""Applying a function to each cluster's rows together, wherever they lie, and putting them back in place.

Rows go out by a hash of their id and come back by their partition's number. Each way passes through relays, so
that the tasks number about n√n for n partitions, and not n².
"""

from collections.abc import Callable, Hashable
from math import isqrt
from operator import getitem
from typing import Any

import numpy as np
import pandas as pd

from qstat.arrays import Ints
from qstat.partitioned.tasks import dd, delayed, shared
from qstat.tables import column_keys

Work = Callable[[pd.DataFrame, list[pd.Series]], pd.DataFrame]
# Rows, and a line of integers for each: where it is going, its partition and place there, and its masks.
Parcel = tuple[pd.DataFrame, Ints]


def map_clusters(work: Work, table: Any, name: Hashable, masks: list[Any], meta: pd.DataFrame) -> Any:
    """`work` takes rows and their `masks`, and returns rows like `meta`. The result has `table`'s partitions."""
    parts = list(zip(table.to_delayed(), *(mask.to_delayed() for mask in masks), strict=True))
    name, task = shared(name), shared(work)
    sent = [delayed(_addressed)(name, number, len(parts), *own) for number, own in enumerate(parts)]
    done = [delayed(_worked)(task, parcel) for parcel in _delivered(sent)]
    back = [delayed(_in_place)(parcel) for parcel in _delivered(done)]
    divisions = table.divisions if table.known_divisions and len(parts) == table.npartitions else None
    return dd.from_delayed(back, meta, divisions, verify_meta=False)


def _delivered(parcels: list[Any]) -> list[Any]:
    """A parcel for each address. The first hop sorts by the address's high digit, and the second by its low."""
    base = isqrt(len(parcels) - 1) + 1
    n_high = -(-len(parcels) // base)
    split = [delayed(_split)(parcel, base, n_high) for parcel in parcels]
    relays = [
        [
            delayed(_split)(_collected(split[start : start + base], high), 1, base)
            for start in range(0, len(split), base)
        ]
        for high in range(n_high)
    ]
    return [_collected(relays[address // base], address % base) for address in range(len(parcels))]


def _collected(splits: list[Any], digit: int) -> Any:
    return delayed(_joined)([delayed(getitem)(pieces, digit) for pieces in splits])


def _split(parcel: Parcel, unit: int, count: int) -> list[Parcel]:
    rows, tags = parcel
    digits = tags[:, 0] // unit % count
    return [(rows[digits == digit], tags[digits == digit]) for digit in range(count)]


def _joined(parcels: list[Parcel]) -> Parcel:
    rows, tags = zip(*([parcel for parcel in parcels if len(parcel[1])] or parcels[:1]), strict=True)
    return pd.concat(rows), np.concatenate(tags)


def _addressed(name: Hashable, number: int, count: int, part: pd.DataFrame, *masks: pd.Series) -> Parcel:
    keys, own = column_keys(part, name), np.full(len(part), number)
    flags = (mask.to_numpy(bool, na_value=False) for mask in masks)
    return part, np.column_stack([np.where(keys < 0, own, keys % count), own, np.arange(len(part)), *flags])


def _worked(work: Work, parcel: Parcel) -> Parcel:
    rows, tags = parcel
    return work(rows, [pd.Series(flags.astype(bool), rows.index) for flags in tags.T[3:]]), tags[:, 1:3]


def _in_place(parcel: Parcel) -> pd.DataFrame:
    rows, tags = parcel
    return rows.iloc[np.argsort(tags[:, 1])]
