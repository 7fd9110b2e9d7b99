"""What a rule leaves of each cell's range: the range that it must have is passed down its tree.

This is the HC4 step of interval constraint solvers. It is exact if no column occurs twice in the rule.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from qstat.expressions import Tree
from qstat.imputation.rules.intervals import Cells, Node, Range, levels_within, product, quotient, ranges_of

_INVERSES: dict[str, Callable[[Any], Any]] = {
    "log": np.exp,
    "log1p": np.expm1,
    "log2": np.exp2,
    "log10": lambda x: 10.0**x,
    "exp": lambda x: np.log(np.maximum(x, 0)),
    "sqrt": lambda x: np.square(np.maximum(x, 0)),
    "positive": np.positive,
}
_CLEAR = 100  # times the room for rounding errors: the gap that makes one number less than another
_ANY = (np.nan, np.nan)


def narrowed(law: Tree, cells: Cells) -> tuple[dict[int, Range], Any]:
    """The ranges of the law's columns within which it can be true, and the rows in which it cannot."""
    narrowing = _Narrowing(cells)
    narrowing.require(ranges_of(law, cells), (1.0, 1.0))
    return narrowing.ranges, narrowing.impossible


def _only(rows: Any, wanted: Range) -> Range:
    return np.where(rows, wanted[0], np.nan), np.where(rows, wanted[1], np.nan)


class _Narrowing:
    def __init__(self, cells: Cells) -> None:
        self.cells, self.impossible = cells, np.False_
        self.ranges: dict[int, Range] = {}

    def require(self, node: Node, wanted: Range) -> None:
        if not node.operands:
            self._require_of_leaf(node, wanted)
            return
        ranges = [(operand.low, operand.high) for operand in node.operands]
        asked = self._of_operands(node.tree[0], wanted, *ranges)
        if not asked:  # The operation cannot be undone, so only its own range can be checked.
            self._check(node, wanted)
        for operand, own in zip(node.operands, asked, strict=False):
            self.require(operand, own)

    def _check(self, node: Node, wanted: Range) -> None:
        self.impossible = self.impossible | self._apart((node.low, node.high), wanted)

    def _apart(self, a: Range, b: Range) -> Any:
        return self.cells.exceeds(a[0], b[1]) | self.cells.exceeds(b[0], a[1])

    def _require_of_leaf(self, node: Node, wanted: Range) -> None:
        kind, column = node.tree[:2]
        if kind in ("number", "observed"):
            self._check(node, wanted)
            return
        low, high = self.ranges.get(column, self.cells.ranges[column])
        if kind == "lookup":
            table = node.tree[2]
            numbers = table[:, np.newaxis]
            left = levels_within(table, (low, high)) & ~self._apart((numbers, numbers), wanted)
            self.impossible = self.impossible | ~left.any(axis=0)
            self.ranges[column] = left.argmax(axis=0) - 1.0, len(table) - 2.0 - left[::-1].argmax(axis=0)
            return
        new_low, new_high = np.fmax(low, wanted[0]), np.fmin(high, wanted[1])
        self.impossible = self.impossible | self.cells.exceeds(new_low, new_high)
        new_low = np.minimum(new_low, high)
        self.ranges[column] = new_low, np.maximum(new_high, new_low)

    def _of_operands(
        self, name: str, wanted: Range, a: Range, b: Range = _ANY, c: Range = _ANY
    ) -> list[Range]:
        low, high = wanted
        match name:
            case "add":
                return [(low - b[1], high - b[0]), (low - a[1], high - a[0])]
            case "subtract":
                return [(low + b[0], high + b[1]), (a[0] - high, a[1] - low)]
            case "negative":
                return [(-high, -low)]
            case "multiply":
                return [quotient(wanted, b), quotient(wanted, a)]
            case "divide":
                return [product(wanted, b), quotient(a, wanted)]
            case "power" if np.ndim(b[0]) == 0 and b[0] == b[1] != 0:
                roots = np.fmax(low, 0) ** (1 / b[0]), np.maximum(np.fmin(high, np.inf), 0) ** (1 / b[0])
                return [_only(a[0] >= 0, roots if b[0] > 0 else roots[::-1])]
            case "abs":
                return [(np.where(a[0] >= 0, low, -high), np.where(a[1] <= 0, -low, high))]
            case "floor":
                return [(np.ceil(low), self._under(np.floor(high) + 1))]
            case "rint":
                return [(self._over(np.ceil(low - 1e-6) - 0.5), self._under(np.floor(high + 1e-6) + 0.5))]
            case "minimum" | "logical_and":
                return [(low, np.where(other[0] > high, high, np.nan)) for other in (b, a)]
            case "maximum" | "logical_or":
                return [(np.where(other[1] < low, low, np.nan), high) for other in (b, a)]
            case "logical_not":
                return [(1 - high, 1 - low)]
            case "where":
                may_b, may_c = (a[1] > 0) & ~self._apart(b, wanted), (a[0] < 1) & ~self._apart(c, wanted)
                return [(1.0 - may_c, 1.0 * may_b), _only(~may_c, wanted), _only(~may_b, wanted)]
            case _ if name in _INVERSES:
                return [(_INVERSES[name](low), _INVERSES[name](high))]
        is_true, is_false = low > 1e-9, high < 1 - 1e-9
        match name:
            case "less_equal" | "greater":
                return self._ordered(
                    a, b, *((is_true, is_false) if name == "less_equal" else (is_false, is_true))
                )
            case "greater_equal" | "less":
                opposite = "less_equal" if name == "greater_equal" else "greater"
                return self._of_operands(opposite, wanted, b, a)[::-1]
            case "equal" | "not_equal":
                same, other = (is_true, is_false) if name == "equal" else (is_false, is_true)
                return [self._matched(a, b, same, other), self._matched(b, a, same, other)]
        return []

    def _under(self, value: Any) -> Any:
        return value - _CLEAR * self.cells.slack(value)

    def _over(self, value: Any) -> Any:
        return value + _CLEAR * self.cells.slack(value)

    def _ordered(self, a: Range, b: Range, at_most: Any, above: Any) -> list[Range]:
        """In some rows `a` must be at most `b`, and in others above it."""
        if not np.any(above):
            return [(np.nan, np.where(at_most, b[1], np.nan)), (np.where(at_most, a[0], np.nan), np.nan)]
        return [
            (np.where(above, self._over(b[0]), np.nan), np.where(at_most, b[1], np.nan)),
            (np.where(at_most, a[0], np.nan), np.where(above, self._under(a[1]), np.nan)),
        ]

    def _matched(self, a: Range, b: Range, same: Any, other: Any) -> Range:
        """A value that `a` must avoid narrows it only at an end of its range."""
        low, high = _only(same, b)
        if np.any(other):
            avoided = np.where(other & (b[0] == b[1]), b[0], np.nan)
            low = np.where(a[0] == avoided, self._over(avoided), low)
            high = np.where(a[1] == avoided, self._under(avoided), high)
        return low, high
