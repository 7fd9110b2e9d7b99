"""Each column as a block of model dimensions, and back.

A number is its clipped, standardised value, and if it is skewed its normal score too. A category is the
code vector of its level. The leading dimensions of a block, its outputs, are what a forest predicts.
"""

from typing import NamedTuple

import numpy as np

from qstat.arrays import Floats, Ints
from qstat.errors import InputError
from qstat.forest.lanes import WIDTH
from qstat.hashing import scramble
from qstat.imputation.limits import clip_limits
from qstat.kernels import inlined, kernel

_KNOT_SHARES = np.array([0, 0.01, 0.03, 0.07, 0.14, 0.24, 0.36, 0.5, 0.64, 0.76, 0.86, 0.93, 0.97, 0.99, 1])
N_KNOTS = len(_KNOT_SHARES)
_SKEWED = 0.985  # A column gets a normal score if their correlation is below this.
_SCORES_UP_TO = 128  # dimensions in all; the Gaussian's cost grows with their cube
_CODES_UP_TO = 256
_WIDEST_CODE, _NARROWEST_CODE = 32, 5
MOST_DIMENSIONS = 5000


class Coding(NamedTuple):
    starts: Ints  # (columns + 1,) each block's first dimension
    outputs: Ints  # (columns,)
    n_levels: Ints  # (columns,) 0 for numbers
    scaling: Floats  # (columns, 4): where numbers are clipped, below and above; their centre; their spread
    knots: Floats  # (columns, 2, knots): standardised values and their normal scores
    code_starts: Ints  # (columns + 1,) into `codes`
    codes: Floats  # each category's (levels, width) table, flattened; float32

    def block_of(self, column: int) -> slice:
        return slice(self.starts[column], self.starts[column + 1])

    def patterns_of(self, column: int) -> Floats:
        """(patterns, outputs): each level's code if levels share outputs, and else each output alone."""
        width = self.outputs[column]
        if self.n_levels[column] <= max(2, width):
            return np.eye(width, dtype=np.float32)
        return self.codes[self.code_starts[column] : self.code_starts[column + 1]].reshape(-1, width)

    def outputs_of(self, column: int) -> slice:
        return slice(self.starts[column], self.starts[column] + self.outputs[column])


def fit_coding(columns: Floats, n_levels: Ints, *, plain: bool) -> Coding:
    """`plain` is the paper's coding: no clipping and no normal scores."""
    ordered = np.sort(columns)
    limits = (
        np.tile([-np.inf, np.inf], (len(columns), 1)) if plain else clip_limits(columns, ordered, n_levels)
    )
    scaling, knots, normality = _describe_numbers(ordered, n_levels, limits)
    widths = np.where(n_levels > 2, n_levels, 1)
    fewest = np.minimum(widths, np.ceil(np.log2(np.maximum(n_levels, 2))).astype(np.int64))
    for cap in range(_WIDEST_CODE, _NARROWEST_CODE - 1, -1):
        outputs = np.clip(cap, fewest, widths)
        if outputs.sum() <= _CODES_UP_TO:
            break
    if outputs.sum() > MOST_DIMENSIONS:
        raise InputError(
            f"The table's categories need {outputs.sum():,} model dimensions, and the limit is "
            f"{MOST_DIMENSIONS:,}. List some of those with many levels under `exclude`."
        )
    widths = outputs.copy()
    skewed = np.argsort(normality, kind="stable")[: max(0, _SCORES_UP_TO - outputs.sum())]
    widths[skewed[normality[skewed] < (-1.0 if plain else _SKEWED)]] = 2
    code_starts = np.concatenate([[0], np.cumsum(n_levels * widths)])
    starts = np.concatenate([[0], np.cumsum(widths)])
    coding = Coding(
        starts, outputs, n_levels, scaling, knots, code_starts, np.zeros(code_starts[-1], np.float32)
    )
    _assign_codes(coding, columns)
    return coding


@kernel
def _describe_numbers(ordered: Floats, n_levels: Ints, limits: Floats) -> tuple[Floats, Floats, Floats]:
    scaling, knots = np.zeros((len(ordered), 4)), np.zeros((len(ordered), 2, N_KNOTS))
    normality = np.ones(len(ordered))
    for j in range(len(ordered)):
        if n_levels[j]:
            continue
        n = ordered.shape[1]
        while np.isnan(ordered[j, n - 1]):
            n -= 1
        values, low, high = ordered[j, :n], limits[j, 0], limits[j, 1]
        first, last = max(low, values[0]), min(high, values[-1])
        if first == last:
            scaling[j, 0], scaling[j, 1], scaling[j, 2], scaling[j, 3] = low, high, first, 1.0
            continue
        unit, total, squares = last / 2 - first / 2, 0.0, 0.0
        for value in values:
            scaled = (min(max(value, low), high) / 2 - first / 2) / unit
            total, squares = total + scaled, squares + scaled * scaled
        centre, spread = first + unit * (2 * total / n), unit * (2 * np.sqrt(squares / n - (total / n) ** 2))
        scaling[j, 0], scaling[j, 1], scaling[j, 2], scaling[j, 3] = low, high, centre, spread
        for k, share in enumerate(_KNOT_SHARES):
            start = stop = int(share * (n - 1) + 0.5)
            while start > 0 and values[start - 1] == values[stop]:
                start -= 1
            while stop < n - 1 and values[stop + 1] == values[start]:
                stop += 1
            rank = ((start + stop) / 2 + 1) / (n + 1)
            knots[j, 0, k] = (min(max(values[start], low), high) - centre) / spread
            knots[j, 1, k] = 4.91 * (rank**0.14 - (1 - rank) ** 0.14)  # Tukey's form of the normal quantile
        total = squares = products = 0.0
        for value in values:
            standard = (min(max(value, low), high) - centre) / spread
            score = _normal_score(knots, j, standard)
            total, squares, products = total + score, squares + score * score, products + score * standard
        normality[j] = products / n / np.sqrt(squares / n - (total / n) ** 2)
    return scaling, knots, normality


@inlined
def _normal_score(knots: Floats, column: int, standard: float) -> float:
    k = 0
    for inner in range(1, N_KNOTS - 1):
        k += standard >= knots[column, 0, inner]
    gap = knots[column, 0, k + 1] - knots[column, 0, k]
    along = min(max((standard - knots[column, 0, k]) / gap, 0.0), 1.0) if gap > 0 else 0.0
    return knots[column, 1, k] + along * (knots[column, 1, k + 1] - knots[column, 1, k])


@kernel
def _assign_codes(coding: Coding, columns: Floats) -> None:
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


def blank_rows(coding: Coding, n_rows: int) -> Floats:
    """Room for coded rows. It is padded to whole SIMD blocks."""
    return np.zeros((n_rows, -(-int(coding.starts[-1]) // WIDTH) * WIDTH), np.float32)


@kernel
def encode_cells(coding: Coding, column: int, values: Floats, rows: Ints, coded: Floats) -> None:
    """Write `values` into `coded[rows]`. Blanks and unseen levels become NaN."""
    start, width = coding.starts[column], coding.starts[column + 1] - coding.starts[column]
    low, high, centre, spread = coding.scaling[column]
    codes, knots, first_code = coding.codes, coding.knots, coding.code_starts[column]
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
            coded[row, start + 1] = np.nan if np.isnan(values[i]) else _normal_score(knots, column, standard)


@kernel
def encode(coding: Coding, columns: Floats, coded: Floats) -> None:
    rows = np.arange(columns.shape[1])
    for column in range(len(columns)):
        encode_cells(coding, column, columns[column], rows, coded)


@kernel
def decode_cells(coding: Coding, column: int, coded: Floats, rows: Ints) -> Floats:
    """The numbers that `coded[rows]` stand for, or the levels with the nearest code."""
    start, width, codes = coding.starts[column], coding.outputs[column], coding.codes
    values = np.empty(len(rows))
    for i, row in enumerate(rows):
        values[i] = coded[row, start] * coding.scaling[column, 3] + coding.scaling[column, 2]
        nearest = np.inf
        for level in range(coding.n_levels[column]):
            code, distance = coding.code_starts[column] + level * width, 0.0
            for k in range(width):
                distance += (coded[row, start + k] - codes[code + k]) ** 2
            if distance < nearest:
                nearest, values[i] = distance, level
    return values
