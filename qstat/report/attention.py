"""What a reader of an imputation report should look at first, a sentence each."""

from typing import Any

import pandas as pd

from qstat.arrays import Bools
from qstat.imputation.rules.rulebook import Rulebook
from qstat.tables import Schema
from qstat.tables.column import blanks, listing
from qstat.tables.frames import as_frame

_NO_BETTER = 0.95  # of a mean fill's error
_MOST_NAMED = 30


def weak_columns(errors: pd.Series, *, draws: bool) -> list[str]:
    """`errors` are over a mean fill's. A draw errs by its own scatter as well, which doubles its squared error."""
    weak = errors.index[errors >= _NO_BETTER * (2**0.5 if draws else 1)]
    if not len(weak):
        return []
    plain = (
        "a value picked at random from the column" if draws else "the column's mean, or its commonest label"
    )
    return [
        f"The other columns say next to nothing about {listing(weak, _MOST_NAMED)}. A fill there is hardly better "
        f"than {plain}, so do not read it as a fact about the patient."
    ]


def table_doubts(schema: Schema, table: Any, cells: Bools) -> list[str]:
    found = [f"Column {column.name!r}: {column.doubtful}" for column in schema.columns if column.doubtful]
    counts = zip(schema.modelled, cells.sum(axis=0), strict=True)
    if sparse := [column.name for column, count in counts if 2 * count > len(cells)]:
        found.append(f"More than half of the values are fills in {listing(sparse, _MOST_NAMED)}.")
    frame, carried = as_frame(table), {c.name for c in schema.columns if not c.is_modelled}
    places = [j for j, name in enumerate(frame.names) if name in carried]
    if left := [frame.names[j] for j, own in frame.read(places) if blanks(own).any()]:
        found.append(f"Blanks are left in columns that are not modelled: {listing(left, _MOST_NAMED)}.")
    return found


def rule_blocks(rules: Rulebook | None) -> list[Any]:
    """The rules that nobody declared, and the declared ones that observed rows break."""
    if rules is None or not (shown := [rule for rule in rules.rules if rule.found or rule.n_broken]):
        return []
    sentences = [rule.sentence(rules.schema.modelled[rule.column].name) for rule in shown]
    more = [f"{len(shown) - 10} more are under Decisions."] if len(shown) > 10 else []
    return ["The fills keep to these rules. Check that each is true of every patient.", sentences[:10] + more]
