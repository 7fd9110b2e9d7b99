"""Numbers that a fit must not take at face value: codes for an unknown value, and codes for a kind."""

import warnings
from collections.abc import Iterator

import numpy as np

from qstat.arrays import Floats
from qstat.errors import InputError, QstatWarning
from qstat.glm.columns import Columns, as_numbers
from qstat.glm.expressions import Tree
from qstat.glm.factors import Factor
from qstat.tables.column import listing
from qstat.tables.missing_codes import as_codes, is_among
from qstat.tables.names import hints_of
from qstat.tables.sentinels import ends_in_a_code, sentinels_among
from qstat.tables.tally import Tally
from qstat.wording import function_name, row_name

_MOST_KINDS = 10


def check_predictors(factors: list[Factor], columns: Columns) -> None:
    """Inside I(), a column is taken as it is."""
    numeric = [factor for factor in factors if factor.kind != "category" and "I(" not in factor.name]
    for name in dict.fromkeys(name for factor in numeric for name in _columns_in(factor.tree)):
        values = as_numbers(name, columns[name])
        refuse_missing_codes(name, values, columns)
        hints = hints_of(name)
        if hints.code_system or hints.kind:
            count = len(np.unique(values))
            if count > 2 and (hints.code_system or (count <= _MOST_KINDS and not (values % 1).any())):
                warnings.warn(
                    f"Column {name!r} is named like codes, but is fitted as a number. For an effect of each "
                    "code, make it a category.",
                    QstatWarning,
                    stacklevel=2,
                )


def refuse_missing_codes(name: str, values: Floats, columns: Columns, *, counts: bool = False) -> None:
    """With `counts`, a lone 9 is a value, as it is among claims or events."""
    if "I(" in name:
        return
    codes = list(as_codes(columns.attrs.get("missing_codes", {}).get(name, ())))
    if ends_in_a_code(float(values.min()), float(values.max())):
        found = sentinels_among(Tally.of(values), signed=hints_of(name).signed)
        codes += [code for code in found if abs(code) >= 10 or not counts]
    if codes and len(rows := np.flatnonzero(is_among(values, codes))):
        raise InputError(
            f"Column {name!r} has {listing(dict.fromkeys(codes))} as a code for an unknown value, first in "
            f"{row_name(rows[0])} ({len(rows):,} in all). Remove those rows, or fill them with "
            f"{function_name('impute')} and its option `na`. If the values are real, put the column inside I() "
            "in a formula."
        )


def _columns_in(tree: Tree) -> Iterator[str]:
    if tree[0] == "column":
        yield tree[1]
    elif tree[0] not in ("number", "is"):
        for operand in tree[1:]:
            yield from _columns_in(operand)
