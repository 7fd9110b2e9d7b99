"""Each column as a block of model dimensions, and back.

A number is its clipped, standardised value, and if it is skewed its normal score too. A category is the
code vector of its level. The leading dimensions of a block, its outputs, are what a forest predicts.
"""

from collections.abc import Iterable
from functools import cache
from typing import NamedTuple

import numpy as np

from qstat.arrays import Floats, Ints
from qstat.forest.lanes import WIDTH
from qstat.hashing import scramble
from qstat.kernels import inlined, kernel

KNOT_SHARES = np.array([0, 0.01, 0.03, 0.07, 0.14, 0.24, 0.36, 0.5, 0.64, 0.76, 0.86, 0.93, 0.97, 0.99, 1])
N_KNOTS = len(KNOT_SHARES)


@cache
def _identity(width: int) -> Floats:
    return np.eye(width, dtype=np.float32)


class Coding(NamedTuple):
    starts: Ints  # (columns + 1,) each block's first dimension
    outputs: Ints  # (columns,)
    n_levels: Ints  # (columns,) 0 for numbers
    low: Floats  # (columns,) where numbers are clipped
    high: Floats
    centre: Floats  # (columns,) 0 for categories
    spread: Floats  # (columns,) 1 for categories
    quantiles: Floats  # (columns, knots) standardised
    scores: Floats  # (columns, knots) the quantiles' normal scores
    code_starts: Ints  # (columns + 1,) into `codes`
    codes: Floats  # each category's (levels, width) table, flattened; float32

    @property
    def n_dims(self) -> int:
        return int(self.starts[-1])

    def block_of(self, column: int) -> slice:
        return slice(self.starts[column], self.starts[column + 1])

    def dims_of(self, columns: Iterable[int]) -> Ints:
        return np.array([dim for j in columns for dim in range(self.starts[j], self.starts[j + 1])], np.int64)

    def patterns_of(self, column: int) -> Floats:
        """(patterns, outputs): each level's code if levels share outputs, and else each output alone."""
        width = self.outputs[column]
        if self.n_levels[column] <= max(2, width):
            return _identity(width)
        return self.codes[self.code_starts[column] : self.code_starts[column + 1]].reshape(-1, width)

    def outputs_of(self, column: int) -> slice:
        return slice(self.starts[column], self.starts[column] + self.outputs[column])


@kernel
def describe_numbers(ordered: Floats, n_levels: Ints, lows: Floats, highs: Floats) -> tuple[Floats, ...]:
    """Each number's centre, spread, quantiles and normal scores, and its correlation with those scores."""
    centres, spreads = np.zeros(len(ordered)), np.ones(len(ordered))
    quantiles, scores = np.zeros((len(ordered), N_KNOTS)), np.zeros((len(ordered), N_KNOTS))
    normality = np.ones(len(ordered))
    for j in range(len(ordered)):
        if n_levels[j]:
            continue
        n = ordered.shape[1]
        while np.isnan(ordered[j, n - 1]):
            n -= 1
        values, low, high = ordered[j, :n], lows[j], highs[j]
        first, last = max(low, values[0]), min(high, values[-1])
        if first == last:
            centres[j] = first
            continue
        unit, total, squares = last / 2 - first / 2, 0.0, 0.0
        for value in values:
            scaled = (min(max(value, low), high) / 2 - first / 2) / unit
            total, squares = total + scaled, squares + scaled * scaled
        centre, spread = first + unit * (2 * total / n), unit * (2 * np.sqrt(squares / n - (total / n) ** 2))
        centres[j], spreads[j] = centre, spread
        for k, share in enumerate(KNOT_SHARES):
            start = stop = int(share * (n - 1) + 0.5)
            while start > 0 and values[start - 1] == values[stop]:
                start -= 1
            while stop < n - 1 and values[stop + 1] == values[start]:
                stop += 1
            rank = ((start + stop) / 2 + 1) / (n + 1)
            quantiles[j, k] = (min(max(values[start], low), high) - centre) / spread
            scores[j, k] = 4.91 * (rank**0.14 - (1 - rank) ** 0.14)  # Tukey's form of the normal quantile
        total = squares = products = 0.0
        for value in values:
            standard = (min(max(value, low), high) - centre) / spread
            score = _normal_score(quantiles, scores, j, standard)
            total, squares, products = total + score, squares + score * score, products + score * standard
        normality[j] = products / n / np.sqrt(squares / n - (total / n) ** 2)
    return centres, spreads, quantiles, scores, normality


@inlined
def _normal_score(quantiles: Floats, scores: Floats, column: int, standard: float) -> float:
    k = 0
    for inner in range(1, N_KNOTS - 1):
        k += standard >= quantiles[column, inner]
    gap = quantiles[column, k + 1] - quantiles[column, k]
    along = min(max((standard - quantiles[column, k]) / gap, 0.0), 1.0) if gap > 0 else 0.0
    return scores[column, k] + along * (scores[column, k + 1] - scores[column, k])


@kernel
def assign_codes(coding: Coding, columns: Floats) -> None:
    """One-hot, commonest level first. Past the block's width, rarer levels share most of it by signs."""
    for j, n_levels in enumerate(coding.n_levels):
        width, counts = coding.outputs[j], np.zeros(n_levels, np.int64)
        if n_levels == 0:
            continue
        for level in columns[j]:
            if level >= 0:
                counts[int(level)] += 1
        own = width if n_levels <= max(2, width) else min(width // 4, width - int(np.ceil(np.log2(n_levels))))
        for rank in range(n_levels):
            level = np.argmax(counts)
            counts[level] = -1
            start = coding.code_starts[j] + level * width
            if rank < own:
                coding.codes[start + rank] = 1.0
                continue
            # The low bits alone tell levels apart, and the scrambled ones keep them far from each other.
            pattern = rank | scramble(0, rank) << int(np.ceil(np.log2(n_levels)))
            for bit in range(width - own):
                coding.codes[start + own + bit] = (2 * (pattern >> bit & 1) - 1) / np.sqrt(width - own)


def coded_rows(coding: Coding, columns: Floats) -> Floats:
    """(rows, dimensions) float32 from (columns, rows) values. It is padded to whole SIMD blocks."""
    coded = np.zeros((columns.shape[1], -(-coding.n_dims // WIDTH) * WIDTH), np.float32)
    _encode(coding, columns, coded)
    return coded


@kernel
def encode_cells(coding: Coding, column: int, values: Floats, rows: Ints, coded: Floats) -> None:
    """Write `values` into `coded[rows]`. Blanks and unseen levels become NaN."""
    start, width = coding.starts[column], coding.starts[column + 1] - coding.starts[column]
    low, high, centre, spread = (
        coding.low[column],
        coding.high[column],
        coding.centre[column],
        coding.spread[column],
    )
    codes, first_code, quantiles, scores = (
        coding.codes,
        coding.code_starts[column],
        coding.quantiles,
        coding.scores,
    )
    if coding.n_levels[column]:
        for i, row in enumerate(rows):
            for k in range(width):
                coded[row, start + k] = (
                    codes[first_code + int(values[i]) * width + k] if values[i] >= 0 else np.nan
                )
        return
    for i, row in enumerate(rows):
        # The outer bound keeps a wild value in a new row within float32.
        standard = min(max((min(max(values[i], low), high) - centre) / spread, -1e6), 1e6)
        coded[row, start] = np.nan if np.isnan(values[i]) else standard
        if width > 1:
            coded[row, start + 1] = (
                np.nan if np.isnan(values[i]) else _normal_score(quantiles, scores, column, standard)
            )


@kernel
def _encode(coding: Coding, columns: Floats, coded: Floats) -> None:
    rows = np.arange(columns.shape[1])
    for column in range(len(columns)):
        encode_cells(coding, column, columns[column], rows, coded)


@kernel
def decode_cells(coding: Coding, column: int, coded: Floats, rows: Ints) -> Floats:
    """The numbers that `coded[rows]` stand for, or the levels with the nearest code."""
    start, width, codes = coding.starts[column], coding.outputs[column], coding.codes
    values = np.empty(len(rows))
    for i, row in enumerate(rows):
        values[i] = coded[row, start] * coding.spread[column] + coding.centre[column]
        nearest = np.inf
        for level in range(coding.n_levels[column]):
            code, distance = coding.code_starts[column] + level * width, 0.0
            for k in range(width):
                distance += (coded[row, start + k] - codes[code + k]) ** 2
            if distance < nearest:
                nearest, values[i] = distance, level
    return values
