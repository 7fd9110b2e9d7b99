"""A trial's arms, as a column of its table gives them."""

from collections.abc import Hashable
from typing import Any, NamedTuple

import numpy as np

from qstat.arrays import Ints
from qstat.errors import InputError, unknown
from qstat.tables.column import Labels, spell, without_empty_text
from qstat.tables.frames import open_frame


class Arms(NamedTuple):
    column: Hashable
    codes: Ints  # for each row; -1 for a blank
    labels: list[str]

    def code_of(self, arm: Any) -> int:
        """An arm may be given as typed, since R's names and the command line have only text."""
        typed = {"TRUE": "True", "FALSE": "False"}.get(spell(arm)) if spell(arm) not in self.labels else None
        if (typed or spell(arm)) not in self.labels:
            raise unknown(f"value of {self.column!r}:", arm, self.labels)
        return self.labels.index(typed or spell(arm))


def read_labels(table: Any, name: Hashable) -> tuple[Ints, list[str]]:
    """Each row's place among the column's sorted labels, or -1 for a blank."""
    frame = open_frame(table)
    if not isinstance(name, Hashable) or name not in frame.names:
        raise unknown("column", name, frame.names)
    cells = frame.labels(frame.names.index(name))
    if not isinstance(cells, Labels):
        raise InputError(f"Column {name!r} holds values that are neither numbers nor labels.")
    cells = without_empty_text(cells)
    labels = sorted({spell(cells.labels[code]) for code in np.unique(cells.codes[cells.codes >= 0])})
    places = {label: place for place, label in enumerate(labels)}
    return np.array([*(places.get(spell(label), -1) for label in cells.labels), -1])[cells.codes], labels


def read_arms(table: Any, by: Hashable) -> Arms:
    return Arms(by, *read_labels(table, by))
