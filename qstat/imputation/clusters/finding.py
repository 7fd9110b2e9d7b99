"""Finding the patient's id and the time, from names and evidence together. No rule depends on the rows' order."""

import warnings
from collections.abc import Hashable
from typing import Any, NamedTuple

import numpy as np

from qstat.arrays import Floats
from qstat.errors import InputError, QstatWarning
from qstat.imputation.clusters.constants import never_varies
from qstat.imputation.clusters.evidence import MOST_BLANK, Grouping, is_counted, is_serial
from qstat.imputation.clusters.layout import as_times, level_times
from qstat.imputation.clusters.names import Named, named, time_rank
from qstat.imputation.clusters.source import Source
from qstat.imputation.clusters.visits import mixed
from qstat.tables import Column, Schema, column_keys, column_times
from qstat.tables.column import listing
from qstat.wording import option_name, setting

_MOST_CANDIDATES = 6
_LEAST_UNNAMED, _LEAST_GROUPS = 8, 5  # clusters


class Found(NamedTuple):
    clusters: list[Hashable]  # outermost first
    time: Hashable | None


class _Sample(NamedTuple):
    """Whole clusters of one candidate."""

    table: Any
    schema: Schema
    values: Floats  # (modelled columns, rows)

    def times(self) -> dict[Hashable, Floats]:
        """Each column that could be the time, the best named first."""
        ranks = {
            column: 0 if column.role == "date" else time_rank(column.name)
            for column in self.schema.columns
            if column.role in ("date", "number", "category")
        }
        times = {}
        for column in sorted((c for c in ranks if ranks[c] is not None), key=lambda c: ranks[c] or 0):
            if column.role == "date":
                try:
                    times[column.name] = column_times(self.table, column.name)
                except InputError:  # Dates that cannot be read are carried through, as in a flat table.
                    continue
            else:
                own = self.values[self.schema.modelled.index(column)]
                times[column.name] = as_times(own, level_times(column))
        return times


class _Candidate(NamedTuple):
    found: Found
    claim: tuple[int, bool]  # its name, and whether it has a time
    grouping: Grouping
    sample: _Sample
    certain: bool


def find_clusters(source: Source, schema: Schema) -> Found | None:
    """None for a flat table. Warns where the table leaves it open."""
    judged = [_judged(source, schema, column) for column in _shortlist(source, schema)]
    candidates = sorted(filter(None, judged), key=lambda c: (c.claim, c.grouping.n_clusters), reverse=True)
    if not (certain := [candidate for candidate in candidates if candidate.certain]):
        _warn_of(candidates)
        return None
    best, *others = certain
    clusters, rivals = list(best.found.clusters), []
    for other in others:
        name = other.found.clusters[-1]
        if name in clusters:
            continue
        keys = column_keys(best.sample.table, name)
        if best.grouping.lies_within(keys):
            if other.claim[0] == Named.GROUP and len(clusters) == 1 and not best.grouping.equals(keys):
                clusters.insert(0, name)
        elif other.claim == best.claim:
            rivals.append(other)
    if rivals:
        _warn_of([best, *rivals])
        return None
    return Found(clusters, best.found.time)


def find_time(source: Source, schema: Schema, clusters: list[Hashable]) -> Hashable | None:
    table, values = source.sample(schema, clusters[-1])
    keys = column_keys(table, clusters[-1])
    for name in clusters[:-1]:
        keys = np.where(keys < 0, -1, mixed(column_keys(table, name), keys))
    return _time_of(
        Grouping(keys), _Sample(table, schema, values), named(clusters[-1]) not in (Named.GROUP, Named.PLACE)
    )


def _shortlist(source: Source, schema: Schema) -> list[Column]:
    """This runs on every table, so it looks at little but names."""
    has_time = any(c.role == "date" or time_rank(c.name) in (0, 1) for c in schema.columns)
    kept = []
    for column in schema.columns:
        name = named(column.name)
        if column.role == "excluded" and name < Named.KEY:
            continue
        if column.role in ("date", "blank", "other") or (column.role == "number" and not column.whole):
            continue
        if name == Named.NOTHING:
            size = column.high - column.low + 1 if column.is_modelled else np.inf
            if size < _LEAST_UNNAMED or time_rank(column.name) is not None or column.bounded:
                continue
            if not (has_time or (column.is_modelled and 20 <= size <= source.n_rows / 2)):
                continue
            if not is_serial(column, source.tally(column.name), dense=not has_time):
                continue
        elif (tally := source.tally(column.name)).counts.max(initial=0) < 2 or (
            column.is_modelled and is_counted(tally)
        ):
            continue
        elif name != Named.SUBJECT and column.is_modelled and tally.n_blank > MOST_BLANK * tally.n_rows:
            continue  # It is a column to fill.
        kept.append(column)
    return sorted(kept, key=lambda column: -named(column.name))[:_MOST_CANDIDATES]


def _judged(source: Source, schema: Schema, column: Column) -> _Candidate | None:
    name, clusters = named(column.name), [column.name]
    sample = _Sample((picked := source.sample(schema, column.name))[0], schema, picked[1])
    keys = column_keys(sample.table, column.name)
    grouping = Grouping(keys)
    least = _LEAST_GROUPS if name in (Named.SUBJECT, Named.GROUP) else _LEAST_UNNAMED
    least_repeated = 0.6
    if column.role == "id" and name == Named.SUBJECT and not str(column.name).lower().endswith("name"):
        least, least_repeated = 2, 0.2
    if grouping.n_clusters < least or grouping.share_repeated < least_repeated:
        return None
    time = _time_of(grouping, sample, name == Named.SUBJECT)
    if time is None and name == Named.SUBJECT:
        for site in (c.name for c in schema.columns if named(c.name) == Named.GROUP and c.role != "blank"):
            # Each site may number its patients from 1.
            within = Grouping(np.where(keys < 0, -1, mixed(column_keys(sample.table, site), keys)))
            if within.share_repeated > 0.6 and (time := _time_of(within, sample, True)) is not None:
                grouping, clusters = within, [site, column.name]
                break
    others = [
        (c, own) for c, own in zip(schema.modelled, sample.values, strict=True) if c.name not in clusters
    ]
    constants = [c for c, own in others if never_varies(*grouping.observed(own), least=10)]
    alike = bool(constants) or any(grouping.is_alike(own) for c, own in others if c.name != time)
    certain = True
    if name == Named.SUBJECT:
        if time is None and (not alike or grouping.n_clusters < _LEAST_UNNAMED * column.is_modelled):
            return None
    elif not alike:
        return None
    elif time is None and name != Named.GROUP:
        # A code determines its label and its group, and an age its band. Neither determines a measurement.
        own = sample.values[schema.modelled.index(column)] if column.role == "number" else None
        measured = [
            c for c, values in others if c in constants and c.role == "number" and not _follows(values, own)
        ]
        if not measured:
            return None
        certain = len(constants) > 1
    return _Candidate(Found(clusters, time), (name, time is not None), grouping, sample, certain)


def _time_of(grouping: Grouping, sample: _Sample, is_patient: bool) -> Hashable | None:
    """A time tells a patient's rows apart. A site's patients have dates too, so there it must be a schedule."""
    merits, dates = {}, {column.name for column in sample.schema.columns if column.role == "date"}
    for name, times in sample.times().items():
        distinct, by_chance = grouping.distinctness(times)
        is_age = name not in dates and time_rank(name) == 2
        if distinct >= 0.6 if is_patient else distinct >= 0.98 and by_chance >= 10 and not is_age:
            # A time that patients share, or a date, is the study's clock. Another may be a measurement.
            merits[name] = (round(distinct, 1), not is_age, by_chance >= 3 or name in dates)
    return max(merits, key=merits.__getitem__, default=None)


def _follows(values: Floats, ids: Floats | None) -> bool:
    """Whether the values only rise, or only fall, with the ids."""
    if ids is None:
        return False
    known = ~np.isnan(values + ids)
    steps = np.diff(values[known][np.argsort(ids[known])])
    return bool((steps >= 0).all() or (steps <= 0).all())


def _warn_of(candidates: list[_Candidate]) -> None:
    if names := [candidate.found.clusters[-1] for candidate in candidates]:
        warnings.warn(
            f"Rows may be grouped by {listing(names).replace(', ', ' or by ')}, and are treated as independent. "
            f"Name the patient's id under `{option_name('clusters')}`, or give {setting('clusters', False)}.",
            QstatWarning,
            stacklevel=2,
        )
