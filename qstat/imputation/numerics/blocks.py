"""The order in which MICE draws the columns, and which of them each draw must not look at.

Close columns that are blank together hold each other in place if each is drawn given the others' last draws. So
they stand side by side in a block, and each is drawn given only what is observed or already drawn again. A row
thus skips the run of blank columns that follows the one being drawn.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from qstat.arrays import Bools, Floats, Ints
from qstat.imputation.numerics.panels import LEAST_EXCESS, excess_blanks

_RELATED, _TIGHT = 0.15, 1.2  # plain plus partial correlation
_COUPLED = 0.6
_LARGEST_BLOCK = 40
_MOST_RUNS = 2  # lengths of run with a model of their own, beside no run
_LEAST_SHARE = 0.1  # of a column's blanks, for a second one

Blocks = list[list[int]]


class Visit(NamedTuple):
    column: int
    skips: Sequence[Ints]  # the runs that have a model, longest first
    shares: Floats  # of the column's blanks, for each


def visits(blank: Bools, blocks: Blocks, *, any_pattern: bool) -> list[Visit]:
    """With `any_pattern`, there are also models for patterns that these rows lack."""
    found = []
    for block in blocks:
        runs = np.zeros((len(block), blank.shape[1]), np.int64)
        for place in range(len(block) - 2, -1, -1):
            runs[place] = blank[block[place + 1]] * (1 + runs[place + 1])
        lengths: set[int] = set()
        for place, column in enumerate(block):
            counts = np.bincount(runs[place, blank[column]], minlength=len(block) - place)
            # What one draw skipped, the next must skip too.
            lengths = _with_commonest({length - 1 for length in lengths if length > 1}, counts)
            if any_pattern and not lengths and place + 1 < len(block):
                lengths = {len(counts) - 1}
            rising = sorted(lengths | {0})
            served = np.add.reduceat(counts, rising)
            kept = [k for k in range(len(rising) - 1, -1, -1) if served[k] or any_pattern] or [0]
            skips = [np.array(block[place + 1 : place + 1 + rising[k]], np.int64) for k in kept]
            shares = served[kept] / served.sum() if served.any() else np.equal(kept, 0).astype(float)
            found.append(Visit(column, skips, shares))
    return found


def _with_commonest(lengths: set[int], counts: Ints) -> set[int]:
    """Add the lengths of run that spare the most cells from being looked at. A run rounds down to a length."""
    while len(lengths) < _MOST_RUNS:
        rounded = np.array([max(own for own in lengths | {0} if own <= run) for run in range(len(counts))])
        gains = np.array([counts[run:] @ np.maximum(run - rounded[run:], 0) for run in range(len(counts))])
        if gains.max() <= (_LEAST_SHARE * counts.sum() if lengths else 0):
            break
        lengths = lengths | {int(gains.argmax())}
    return lengths


def blocks_of(
    blank: Bools,
    closeness: Floats,
    targets: list[int],
    coupling: Callable[[Blocks], Floats],
    *,
    any_pattern: bool,
) -> Blocks:
    """`coupling` gives the squared partial correlation of each two blocks, given all other columns."""
    n_blank, blocks = blank.sum(axis=1), {column: [column] for column in targets}

    def place(block: list[int]) -> tuple[float, float]:
        """Columns with fewer blanks go first, so that dropouts' runs are whole."""
        return float(n_blank[block].mean()), -float(closeness[block].sum())

    def joined(columns: list[int], strengths: Floats) -> Blocks:
        """Join the blocks of each two `columns` that have a strength, the strongest first."""
        first, second = np.nonzero(np.triu(strengths, 1))
        for pair in np.argsort(-strengths[first, second], kind="stable"):
            left, right = blocks[columns[first[pair]]], blocks[columns[second[pair]]]
            if left is right or len(left) + len(right) > _LARGEST_BLOCK:
                continue
            if any_pattern or (blank[left].any(axis=0) & blank[right].any(axis=0)).any():
                block = [column for part in sorted((left, right), key=place) for column in part]
                blocks.update(dict.fromkeys(block, block))
        return sorted((block for column, block in blocks.items() if column == block[0]), key=place)

    excess, close = excess_blanks(blank[targets]), closeness[np.ix_(targets, targets)]
    excess, close = np.maximum(excess, excess.T), np.maximum(close, close.T)
    found = joined(
        targets, (2 * excess + close) * (((excess > LEAST_EXCESS) & (close > _RELATED)) | (close > _TIGHT))
    )
    if len(found) == len(targets):
        return found
    # A column's twin hides how much it depends on others, so blocks are weighed again as wholes.
    couplings = coupling(found)
    return joined([block[0] for block in found], couplings * (couplings > _COUPLED))
