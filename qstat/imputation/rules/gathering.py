"""The rulebook of a fit: what the options declare and what the table shows, with the warnings that they call for."""

import warnings

import numpy as np

from qstat.arrays import Bools, Ints
from qstat.errors import QstatWarning
from qstat.imputation.engine.units import EncodedTable
from qstat.imputation.options import Options
from qstat.imputation.rules.checking import checked
from qstat.imputation.rules.declared import declared_rules, refuse_unsolvable, refuse_unsolvable_rows
from qstat.imputation.rules.limits import without_marks
from qstat.imputation.rules.rulebook import Rulebook
from qstat.imputation.rules.search import find_rules
from qstat.imputation.rules.search.sample import Sample
from qstat.imputation.rules.tails import Tail
from qstat.tables import Schema
from qstat.tables.column import listing
from qstat.wording import rule_setting

_MOST_TOLD = 5


def gather_rules(
    schema: Schema, table: EncodedTable, rows: Ints, cells: Bools, options: Options
) -> Rulebook | None:
    """`cells` has the (columns, rows) to fill. All is learned from the training `rows`."""
    marked, limits = table.values[: len(schema.modelled)], table.limits
    rules, searches = declared_rules(schema, options), options.find_rules and options.traits.uses_structure
    tails = [
        Tail.fit(j, marked[j, rows], limits[j][:, rows] if j in limits else None, draws=options.traits.draws)
        for j, column in enumerate(schema.modelled)
        if column.censored or j in limits
    ]
    if not (rules or searches or tails):
        return None
    values = without_marks(marked, limits)
    patients = table.visits.patients[rows] if table.visits and table.n_units < table.n_rows else None
    sample = Sample(schema, values.take(rows, axis=1), patients)
    if rules:
        declared = Rulebook(schema, rules, sample.steps, tails)
        refuse_unsolvable(declared)
        refuse_unsolvable_rows(declared, marked, limits, cells)
    book = Rulebook(schema, rules + find_rules(sample, rules) if searches else rules, sample.steps, tails)
    if not (book.rules or tails):
        return None
    counts = (
        checked(book, law, sample.values if law.rule.found else values, sample.errors) for law in book.laws
    )
    book = book.counted([(len(broken), int(np.count_nonzero(broken))) for broken in counts])
    _warn(book)
    return book


def _warn(book: Rulebook) -> None:
    # A fixed range is a limit on fills, and claims nothing of the observed values.
    broken = [r for r, _, columns, *_ in book.laws if r.n_broken and not r.found and len(columns) > 1]
    if broken:
        told = "; ".join(
            f"{rule.n_broken:,} of {rule.n_rows:,} break {book.spelled(rule)}" for rule in broken
        )
        warnings.warn(f"Observed rows that break a rule are kept as given: {told}.", QstatWarning, 2)
    if skipped := [rule for rule in book.rules if rule.found and rule.leaves_blank]:
        names = [book.schema.modelled[rule.column].name for rule in skipped]
        told = "; ".join(
            f"{name!r} unless {rule.expression}"
            for name, rule in zip(names[:_MOST_TOLD], skipped, strict=False)
        )
        warnings.warn(
            f"Cells are left blank where a column is never observed: {told}"
            f"{f'; and {len(names) - _MOST_TOLD} more' * (len(names) > _MOST_TOLD)}. If it applies to everyone, "
            f"fill it with {rule_setting('only_if', names[0], True)}.",
            QstatWarning,
            2,
        )
    if coded := [
        column.name for j, column in enumerate(book.schema.modelled) if column.na and j in book.applies
    ]:
        warnings.warn(
            f"Where {listing(coded)} does not apply it gets no fill, so its codes under `na` stay there as typed. "
            "Leave those rows out of its analysis.",
            QstatWarning,
            2,
        )
