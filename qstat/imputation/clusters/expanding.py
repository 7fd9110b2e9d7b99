"""Where each cell of a table comes from once it has a row for every scheduled visit."""

from collections.abc import Hashable, Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from qstat.arrays import Floats, Ints
from qstat.errors import InputError
from qstat.imputation.clusters.choosing import choose
from qstat.imputation.clusters.constants import VARIES, constant_levels, copy_known, never_varies
from qstat.imputation.clusters.source import Source
from qstat.imputation.clusters.visits import Visits, openings
from qstat.imputation.options import Options
from qstat.tables import column_keys
from qstat.tables.column import Opaque, listing
from qstat.tables.frames import open_frame
from qstat.wording import option_name

BLANK = -1
_ATTENDED = 0.1  # A visit that fewer of the patients came to is unscheduled.
_MOST_GROWTH = 20  # rows, for each that there was


class Expansion(NamedTuple):
    rows: Ints  # the old row that each row of the result is, or `BLANK` for a new one
    sources: Sequence[Ints]  # the same for each column's cells


def expansion(source: Source, table: Any, options: Options, times: Iterable[Any] | None) -> Expansion:
    """Patients stay in the order of their first rows, and each one's visits are by time."""
    schema, layout = choose(source, options, for_new_rows=False, warn=False)[:2]
    if layout is None or layout.time is None:
        raise InputError(
            f"No {'time of the visits' if layout else 'id of the patients'} was found. Name the columns under "
            f"`{option_name('clusters')}` and `{option_name('time')}`."
        )
    clock = schema.columns[layout.time]
    if clock.role == "date":
        raise InputError(f"Column {clock.name!r} holds dates. Give a column of scheduled visits as the time.")
    visits = layout.visits(schema, table, schema.read(table, warn=False).matrix.T)
    assert visits.time is not None
    # Two labels may mean one time, as the events of two arms do in REDCap.
    distinct, firsts, slots = np.unique(visits.time, return_index=True, return_inverse=True)
    patients, known = visits.patients, column_keys(table, schema.columns[layout.clusters[-1]].name) >= 0
    attended = np.unique((patients * len(distinct) + slots)[known])
    labels = column_keys(table, clock.name)
    schedule = _schedule(attended, len(distinct), slots, labels, times, clock.name)
    schedule = schedule[~np.isnan(distinct[schedule])]
    everyone = np.unique(patients[known])
    if len(everyone) * len(schedule) > _MOST_GROWTH * len(patients):
        raise InputError(
            f"With every visit, the table would be over {_MOST_GROWTH} times as long. List fewer `times`."
        )
    wanted = (everyone[:, np.newaxis] * len(distinct) + schedule).ravel()
    who, when = np.divmod(np.setdiff1d(wanted, attended), len(distinct))
    own_first = np.unique(patients, return_index=True)[1]
    order = np.lexsort((np.append(slots, when), own_first[np.append(patients, who)]))
    old, sources = np.arange(len(patients)), []
    for position, values in enumerate(_as_codes(table)):
        new = firsts[when] if position == layout.time else None
        if position in layout.clusters or (new is None and _is_constant(values, visits)):
            holders = np.where(np.isnan(values), np.nan, old)
            copy_known(holders, *visits.grouped(-1))
            new = np.nan_to_num(holders[own_first[who]], nan=BLANK).astype(np.int64)
        elif new is None:
            new = firsts[when] if _follows_visit(values, slots) else np.full(len(who), BLANK)
        sources.append(np.append(old, new)[order])
    return Expansion(np.append(old, np.full(len(who), BLANK))[order], sources)


def _schedule(
    attended: Ints, n_slots: int, slots: Ints, labels: Ints, times: Iterable[Any] | None, name: Hashable
) -> Ints:
    if times is not None:
        given = [times] if isinstance(times, str) or not isinstance(times, Iterable) else list(times)
        keys = column_keys(pd.DataFrame({0: pd.Series(given, dtype=object)}), 0)
        if absent := [time for time, found in zip(given, np.isin(keys, labels), strict=True) if not found]:
            raise InputError(f"No row has {listing(absent)} in column {name!r}.")
        return np.unique(slots[np.isin(labels, keys)])
    counts, n_patients = np.bincount(attended % n_slots), np.count_nonzero(openings(attended // n_slots))
    schedule = np.flatnonzero(counts >= _ATTENDED * n_patients)
    if counts[schedule].sum() < 0.8 * counts.sum():
        raise InputError(
            f"The times in column {name!r} follow no common schedule. Give a column of scheduled visits as the "
            "time, or list those that everyone should have under `times`."
        )
    return schedule


def _as_codes(table: Any) -> Iterable[Floats]:
    """Each column, text and dates included, as a number for each distinct value."""
    frame = open_frame(table)
    for position in range(len(frame.names)):
        cells = frame.labels(position)
        codes = np.full(frame.n_rows, -1) if isinstance(cells, Opaque) else cells.codes
        yield np.where(codes < 0, np.nan, codes)


def _is_constant(values: Floats, visits: Visits) -> bool:
    return bool(constant_levels(values[np.newaxis], visits, lookahead=False)[0] != VARIES)


def _follows_visit(values: Floats, slots: Ints) -> bool:
    """As the visit's name follows its number."""
    order = np.argsort(slots)
    return not np.isnan(values).any() and never_varies(values[order], slots[order], least=0)
