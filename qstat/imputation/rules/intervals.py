"""The range of an expression in each row, from the ranges of its cells. An end that is NaN is unknown.

A range may be wider than the truth, and is never narrower. A truth value ranges from 0 to 1.
"""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from qstat.arrays import Bools, Floats
from qstat.expressions import Tree

Range: TypeAlias = tuple[Any, Any]  # the low and high ends, each a number or one for each row
RISING: dict[str, Callable[[Any], Any]] = {
    name: getattr(np, name) for name in ("log", "log1p", "log2", "log10", "exp", "sqrt", "positive")
}
_ROUNDING_ERROR = 1e-13


class Node(NamedTuple):
    tree: Tree
    low: Any
    high: Any
    operands: tuple["Node", ...] = ()


class Cells(NamedTuple):
    ranges: Mapping[int, Range]  # by column; a category's are level numbers
    observed: Callable[[int], Bools]
    unit: float  # the size of the numbers at hand, which sets the room for rounding errors near zero

    def slack(self, value: Any) -> Any:
        return _ROUNDING_ERROR * (np.minimum(np.abs(value), 1e300) + self.unit)

    def exceeds(self, a: Any, b: Any) -> Any:
        return a > b + self.slack(b)


def ranges_of(tree: Tree, cells: Cells) -> Node:
    match tree:
        case ["number", value, *_]:
            return Node(tree, np.float64(value), np.float64(value))
        case ["column", column]:
            return Node(tree, *cells.ranges[column])
        case ["observed", column]:
            return Node(tree, flags := 1.0 * cells.observed(column), flags)
        case ["lookup", column, table]:
            open_levels, numbers = levels_within(table, cells.ranges[column]), table[:, np.newaxis]
            low = np.where(open_levels, numbers, np.inf).min(axis=0)
            return Node(tree, low, np.where(open_levels, numbers, -np.inf).max(axis=0))
    operands = tuple(ranges_of(operand, cells) for operand in tree[1:])
    return Node(tree, *_applied(tree[0], cells, *((node.low, node.high) for node in operands)), operands)


def levels_within(table: Floats, ends: Range) -> Bools:
    """(entries of a lookup's table, rows)."""
    codes = np.arange(-1, len(table) - 1)[:, np.newaxis]
    return (codes >= ends[0]) & (codes <= ends[1])


def _applied(name: str, cells: Cells, a: Range, b: Range = (0, 0), c: Range = (0, 0)) -> Range:
    match name:
        case "add":
            return a[0] + b[0], a[1] + b[1]
        case "subtract":
            return a[0] - b[1], a[1] - b[0]
        case "negative":
            return -a[1], -a[0]
        case "multiply":
            return product(a, b)
        case "divide":
            return quotient(a, b)
        case "power":
            return _power(a, b)
        case "abs":
            return _size(a)
        case "minimum" | "logical_and":
            return np.minimum(a[0], b[0]), np.minimum(a[1], b[1])
        case "maximum" | "logical_or":
            return np.maximum(a[0], b[0]), np.maximum(a[1], b[1])
        case "logical_not":
            return 1 - a[1], 1 - a[0]
        case "less_equal":
            return 1.0 * (a[1] <= b[0] + cells.slack(b[0])), 1.0 - cells.exceeds(a[0], b[1])
        case "greater_equal":
            return _applied("less_equal", cells, b, a)
        case "equal":
            return _applied(
                "logical_and", cells, *(_applied("less_equal", cells, *p) for p in ((a, b), (b, a)))
            )
        case "greater" | "less" | "not_equal":
            opposite = {"greater": "less_equal", "less": "greater_equal", "not_equal": "equal"}[name]
            return _applied("logical_not", cells, _applied(opposite, cells, a, b))
        case "where":
            yes, no = a[0] > 0, a[1] < 1
            low = np.where(yes, b[0], np.where(no, c[0], np.minimum(b[0], c[0])))
            return low, np.where(yes, b[1], np.where(no, c[1], np.maximum(b[1], c[1])))
        case "floor" | "rint":
            return getattr(np, name)(a[0]), getattr(np, name)(a[1])
        case _ if name in RISING:
            return RISING[name](a[0]), RISING[name](a[1])
    # The others are known only where their operands are.
    operation = getattr(np, name)
    value = np.where((a[0] == a[1]) & (b[0] == b[1]), operation(*(a[0], b[0])[: operation.nin]), np.nan)
    return value, value


def _ends(a: Range) -> Range:
    return np.fmax(a[0], -np.inf), np.fmin(a[1], np.inf)


def _hull(corners: list[Any]) -> Range:
    w, x, y, z = corners
    return np.fmin(np.fmin(w, x), np.fmin(y, z)), np.fmax(np.fmax(w, x), np.fmax(y, z))


def product(a: Range, b: Range) -> Range:
    # Infinite ends are made finite, so that zero times anything is zero.
    xs, ys = ((np.fmax(low, -1e308), np.fmin(high, 1e308)) for low, high in (a, b))
    return _hull([x * y for x in xs for y in ys])


def quotient(a: Range, b: Range) -> Range:
    a, b = _ends(a), _ends(b)
    low, high = _hull([x / y for x in a for y in b])
    is_open = (b[0] <= 0) & (b[1] >= 0)
    return np.where(is_open, np.nan, low), np.where(is_open, np.nan, high)


def _size(a: Range) -> Range:
    low, high = _ends(a)
    return np.maximum(np.maximum(low, -high), 0), np.maximum(-low, high)


def _power(a: Range, b: Range) -> Range:
    a, b = _ends(a), _ends(b)
    is_fixed = b[0] == b[1]
    is_even, is_whole = is_fixed & (b[0] % 2 == 0), is_fixed & (b[0] % 1 == 0)
    a = tuple(np.where(is_even, size, end) for size, end in zip(_size(a), a, strict=True))
    low, high = _hull([x**y for x in a for y in b])
    is_sure = (a[0] >= 0) | (is_whole & ((b[0] >= 0) | (a[1] < 0)))
    return np.where(is_sure, low, np.nan), np.where(is_sure, high, np.nan)
