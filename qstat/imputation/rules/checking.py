"""How the observed cells stand with each rule."""

import numpy as np

from qstat.arrays import Bools, Floats
from qstat.imputation.rules.intervals import Cells, ranges_of
from qstat.imputation.rules.laws import Law, value_of
from qstat.imputation.rules.rulebook import Rulebook

_SINGLE_PRECISION = 2e-7
_EXACT_SHARE = 0.9  # If so many rows meet an equation exactly, rounding does not excuse the others.


def checked(book: Rulebook, law: Law, values: Floats, errors: Floats) -> Bools:
    """For each row whose observed cells settle whether the law holds, whether they break it.

    `errors` has how far rounding may have moved each column's values.
    """
    rows = ~np.isnan(values[[j for j in law.columns if j != law.rule.column or not law.rule.leaves_blank]])
    rows = rows.all(axis=0)
    cells = {column: values[column, rows] for column in law.columns}

    def broken(errors: Floats) -> Bools:
        ranges = {}
        for column, own in cells.items():
            is_number = not book.schema.modelled[column].levels
            room = errors[column] + _SINGLE_PRECISION * np.abs(own) if is_number and is_equation else 0
            ranges[column] = own - room, own + room
        with np.errstate(all="ignore"):
            node = ranges_of(law.tree, Cells(ranges, lambda j: ~np.isnan(cells[j]), law.unit))
        return np.broadcast_to(node.high < 1, int(np.count_nonzero(rows)))

    is_equation = law.rule.kind == "derived" and law.claim[1][0] == "column"
    wrong = broken(np.zeros_like(errors))
    if is_equation and np.count_nonzero(wrong) > (1 - _EXACT_SHARE) * len(wrong):
        wrong = broken(errors)
    if law.rule.kind == "only_if" and law.rule.found:  # It rests on the rows where the column does not apply.
        return wrong[value_of(law.claim, values[:, rows]) == 0]
    return wrong
