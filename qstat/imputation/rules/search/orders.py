"""Finding pairs of columns of which one never exceeds the other.

Two columns that rise together may keep an order by luck, with a thin tail of rows in which they come close.
Where the order is a rule, rows crowd right up to it, or else the names speak of a lowest or a highest.
"""

import numpy as np

from qstat.arrays import Floats, Ints
from qstat.imputation.rules.rule import Rule
from qstat.imputation.rules.search.sample import Sample, exceptions_allowed, words_of

_LOW = {"min", "minimum", "lowest", "low", "lower", "nadir", "trough", "start"}
_HIGH = {"max", "maximum", "highest", "high", "upper", "peak", "total", "end", "stop"}
_FIRST_ROWS, _CELLS_AT_ONCE = 32, 2_000_000
_LEAST_SURPRISE = 15  # rows that would break the order if the two columns were unrelated
_LEAST_CLOSE, _LEAST_TIES = 15, 8


def find_orders(sample: Sample) -> list[Rule]:
    pairs = [(a, b) for a, b in _candidates(sample).T.tolist() if _is_order(sample, a, b)]
    above: dict[int, set[int]] = {}
    for a, b in pairs:
        above.setdefault(a, set()).add(b)
    rules = []
    for a, b in pairs:
        # An order that follows from two others need not be listed.
        if a not in above.get(b, ()) and not any(
            b in above.get(c, ()) and a not in above[c] for c in above[a]
        ):
            if _LOW & set(words_of(sample.columns[a].name)):
                rules.append(Rule("low", b, sample.names[a], found=True))
            else:
                rules.append(Rule("high", a, sample.names[b], found=True))
    return rules


def _candidates(sample: Sample) -> Ints:
    """(2, pairs) whose ranges overlap, and which the first rows leave standing."""
    numbers = (sample.n_levels == 0) & (sample.counts >= 2 * _LEAST_CLOSE)
    low, middle, high = map(sample.quantiles, (0.05, 0.5, 0.95))
    possible = np.outer(numbers, numbers) & np.greater.outer(high, low) & np.less_equal.outer(middle, middle)
    np.fill_diagonal(possible, False)
    pairs, stop = np.array(np.nonzero(possible)), _FIRST_ROWS // 4
    while pairs.size and stop < sample.values.shape[1]:
        stop *= 4
        rows, size = sample.values[:, :stop], 1 + _CELLS_AT_ONCE // stop
        parts = (pairs[:, start : start + size] for start in range(0, pairs.shape[1], size))
        broken = np.concatenate([np.count_nonzero(rows[a] > rows[b], axis=1) for a, b in parts])
        pairs = pairs[:, broken <= 1 + stop // 64]
    return pairs


def _is_order(sample: Sample, first: int, second: int) -> bool:
    a, b = sample.values[first], sample.values[second]
    n_broken, both = int(np.count_nonzero(a > b)), ~np.isnan(a + b)
    if n_broken > exceptions_allowed(n_rows := int(np.count_nonzero(both))) or n_rows < 2 * _LEAST_CLOSE:
        return False
    if sample.is_counter(first) or sample.is_counter(second):
        return False
    a, b, step = a[both], b[both], max(sample.steps[[first, second]])
    if not n_broken and _is_capped(a, b, step):
        return True
    by_luck = np.searchsorted(np.sort(b), a).sum() / n_rows
    if by_luck < max(_LEAST_SURPRISE, 0.02 * n_rows, 20 * n_broken) or not (a < b).any():
        return False
    lower, upper = (set(words_of(sample.columns[column].name)) for column in (first, second))
    if len(lower - upper) <= 1 >= len(upper - lower) and (lower - upper) & _LOW | (upper - lower) & _HIGH:
        return True
    return by_luck >= 0.05 * n_rows and _has_edge(a, b, step, n_broken)


def _is_capped(a: Floats, b: Floats, step: float) -> bool:
    """A time cut short by the end of follow-up equals it at many values, and seldom just misses it."""
    n_near = np.count_nonzero((a < b) & (b - a <= 2.001 * step))
    is_tied = len(np.unique(a[a == b])) >= max(_LEAST_TIES, 3 * int(n_near), 0.05 * len(a))
    return bool(is_tied and np.count_nonzero(a < b) >= 2 * _LEAST_CLOSE)


def _has_edge(a: Floats, b: Floats, step: float, n_broken: int) -> bool:
    # At an end of the range, two columns can be close for no better reason than that they share it.
    inside = (a > min(a.min(), b.min())) & (b < max(a.max(), b.max())) & (a <= b)
    excess, a, gaps = (a - b)[a > b], a[inside], (b - a)[inside]
    if not len(gaps):
        return False
    width = max(np.median(gaps) / 4, 0.999 * step)
    if (excess <= max(width, 1.001 * step)).any():  # A near miss is no typing error.
        return False
    # Nor is a heap at one value an edge: it is a shared detection limit, or the usual score.
    heaps, sizes = np.unique(a[gaps <= width], return_counts=True)
    if sizes.sum() < 2 * sizes.max(initial=0):
        kept = (gaps > width) | (a != heaps[sizes.argmax()])
        a, gaps = a[kept], gaps[kept]
    close = gaps <= width
    n_close, n_next = np.count_nonzero(close), np.count_nonzero(~close & (gaps <= 2 * width))
    is_crowded = n_close >= max(_LEAST_CLOSE, 0.05 * len(gaps), 0.5 * n_next, 20 * n_broken)
    return bool(is_crowded and np.count_nonzero(close & (a >= np.median(a))) >= max(5, 0.1 * n_close))
