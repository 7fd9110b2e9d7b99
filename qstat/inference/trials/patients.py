"""A trial's table, long or wide, as a row for each patient and a column for each visit."""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from qstat.arrays import Bools, Floats, Ints, with_quiet_blanks
from qstat.errors import InputError, unknown
from qstat.hashing import distinct_row_keys
from qstat.imputation.clusters.choosing import Chosen, choose
from qstat.imputation.clusters.names import Named, named
from qstat.imputation.clusters.source import InMemory
from qstat.imputation.engine.prepare import infer_schema
from qstat.imputation.options import Options
from qstat.inference.arms import read_labels
from qstat.tables import Schema
from qstat.tables.column import listing
from qstat.tables.frames import open_frame
from qstat.wording import function_name, option_name, row_name, setting

_SCHEDULED = 0.1  # of the patients came to such a visit


@dataclass(frozen=True)
class Patients:
    """Patients are numbered by their content, so that no draw depends on the order of the rows."""

    table: Any
    schema: Schema
    values: Floats  # (modelled columns, rows)
    cells: Bools  # (rows, modelled columns): the blanks that may be filled
    rows: Ints  # (patients, visits): the row of each outcome
    columns: Ints  # (visits,) its modelled column
    visits: list[str]
    time: Hashable | None  # of a long table

    @classmethod
    def of(cls, table: Any, options: Options, outcome: Any, where: Any) -> Self:
        is_wide = isinstance(outcome, list | tuple) or options.clusters is False
        names = list(outcome) if isinstance(outcome, list | tuple) else [outcome]
        chosen = _chosen(table, options, names)
        schema, read = chosen.schema, chosen.schema.read(table, where)
        values, columns = (
            with_quiet_blanks(read.matrix.T),
            np.array([_outcome_place(chosen.schema, name) for name in names]),
        )
        if len(np.unique(values[columns][~np.isnan(values[columns])])) <= 2:
            raise InputError(
                f"The outcome {listing(names)} has at most two values, and these strategies need a measurement. "
                "Impute the score that it comes from, or drop `outcome` and use a `shift`."
            )
        if is_wide:
            _refuse_repeated_patients(table, chosen, values)
            rows: Ints = np.argsort(distinct_row_keys(values))[:, None].repeat(len(names), axis=1)
            return cls(table, schema, values, read.mask, rows, columns, list(map(str, names)), None)
        rows, time = _visit_rows(table, chosen, values, outcome)
        codes, labels = read_labels(table, time)
        visits = [labels[code] for code in codes[rows[0]]]
        return cls(table, schema, values, read.mask, rows, columns.repeat(len(visits)), visits, time)

    @property
    def outcomes(self) -> Floats:
        """(patients, visits)."""
        return self.values[self.columns, self.rows]

    def own(self, values: Floats) -> tuple[Floats, Bools]:
        """Each patient's value of a column, wherever it is noted, and whether their rows disagree."""
        most, least = np.fmax.reduce(values[self.rows], axis=1), np.fmin.reduce(values[self.rows], axis=1)
        return most, most > least

    def labels_of(self, name: Hashable) -> Any:
        """Each patient's label in a column, or an empty text."""
        codes, labels = read_labels(self.table, name)
        own, varies = self.own(np.where(codes < 0, np.nan, codes))
        if varies.any():
            raise InputError(
                f"Column {name!r} must hold one value for each patient, and varies for the one in "
                f"{row_name(self.rows[varies].min())}."
            )
        return np.array([*labels, ""])[np.nan_to_num(own, nan=-1).astype(np.intp)]


def _chosen(table: Any, options: Options, outcomes: list[Hashable]) -> Chosen:
    known = open_frame(table).names
    for name in outcomes:
        if name not in known:
            raise unknown("column", name, known)
    if not outcomes or len(set(outcomes)) < len(outcomes):
        raise InputError("`outcome` names each visit's column once, in order of time.")
    # A normal model's draws keep their mean only if they may leave the observed range.
    if options.bounds is None or isinstance(options.bounds, Mapping):
        options = replace(
            options, bounds=dict.fromkeys(outcomes, (-np.inf, np.inf)) | dict(options.bounds or {})
        )
    return choose(InMemory(table, infer_schema), options, for_new_rows=False, for_pooling=True)


def _refuse_repeated_patients(table: Any, chosen: Chosen, values: Floats) -> None:
    if (
        chosen.layout is None
        or chosen.layout.visits(chosen.schema, table, values).n_patients == values.shape[1]
    ):
        return
    clusters, time = chosen.layout.names(chosen.schema)
    if time is not None or named(clusters[-1]) == Named.SUBJECT:
        raise InputError(
            f"{chosen.layout.describe(chosen.schema)} Give such a table's `outcome` as one name."
        )


def _outcome_place(schema: Schema, name: Hashable) -> int:
    column = next(column for column in schema.columns if column.name == name)
    if not column.is_modelled:
        raise InputError(f"The outcome {name!r} is not modelled: {column.reason}.")
    return schema.modelled.index(column)


def _visit_rows(table: Any, chosen: Chosen, values: Floats, outcome: Hashable) -> tuple[Ints, Hashable]:
    if chosen.layout is None or chosen.layout.time is None:
        raise InputError(
            f"To read {outcome!r} as a repeated outcome, name the patient's id under `{option_name('clusters')}` and "
            f"the visit under `{option_name('time')}`. With one row a patient, list each visit's column as `outcome`, "
            f"or give {setting('clusters', False)} for a single visit."
        )
    visits, (clusters, time) = (
        chosen.layout.visits(chosen.schema, table, values),
        chosen.layout.names(chosen.schema),
    )
    assert visits.time is not None
    for name, unread in (
        (time, np.isnan(visits.time)),
        (clusters[-1], read_labels(table, clusters[-1])[0] < 0),
    ):
        if unread.any():
            raise InputError(
                f"Column {name!r} does not place {row_name(unread.argmax())}. Complete or drop that row."
            )
    times, places = np.unique(visits.time, return_inverse=True)
    slots = visits.patients * len(times) + places
    if len(times) > 2 * np.bincount(visits.patients).max():
        raise InputError(
            f"Column {time!r} has {len(times):,} different times, and these strategies need visits that patients "
            f"share. Name the scheduled visit under `{option_name('time')}`."
        )
    counts = np.bincount(slots, minlength=visits.n_patients * len(times))
    if (counts > 1).any():
        first, second = np.flatnonzero(slots == counts.argmax())[:2]
        raise InputError(
            f"One patient has the same {time!r} in {row_name(first)} and {row_name(second)}. Keep one."
        )
    absent = counts.reshape(-1, len(times)) == 0
    if len(odd := np.flatnonzero(absent.mean(axis=0)[places] > 1 - _SCHEDULED)):
        raise InputError(
            f"Few patients have a visit at the {time!r} of {row_name(odd[0])}. Drop the {len(odd):,} unscheduled "
            "visit(s), or count each as the nearest scheduled one."
        )
    if absent.any():
        raise InputError(
            f"The table lacks the rows of {absent.sum():,} visit(s) that {absent.any(axis=1).sum():,} patient(s) "
            f"missed, so an analysis would leave them out. Add those rows first, with {function_name('expand_visits')}."
        )
    return np.argsort(slots).reshape(-1, len(times)), time
