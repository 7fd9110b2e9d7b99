"""From a table to the model matrix. A design is plain data, so it can be saved and replayed."""

from dataclasses import dataclass, field
from functools import cached_property
from itertools import accumulate, pairwise, product
from math import prod

import numpy as np

from qstat.arrays import Floats, Ints
from qstat.errors import InputError
from qstat.glm.columns import Columns
from qstat.glm.covariance import MAX_DENSE
from qstat.glm.factors import MAX_LEVELS, Factor
from qstat.glm.matrix import Indicators, ModelMatrix

MAX_CELLS = 250_000_000
MAX_CROSS_CELLS = 25_000_000
# Below this many columns, a category is quicker as dense ones.
_SPARSE_WIDTH = 8


@dataclass(frozen=True)
class Design:
    factors: list[Factor]
    blocks: list[list[tuple[int, bool]]]
    """Each block is a product of factors: their positions, and whether each drops its first level."""
    terms: list[list[int]]
    """For each block, the factors of its term. Without its margins, an interaction takes several blocks."""
    offsets: list[Factor] = field(default_factory=list)
    outcome: Factor | None = None
    shrunk: bool = False
    """Whether the terms that hold only categories have a column for every level, as a penalty needs."""

    @classmethod
    def of_columns(cls, columns: Columns, names: list[str], intercept: bool = True) -> "Design":
        factors = [
            Factor.infer(name, ["column", name], columns) if columns.named else Factor(name, ["column", name])
            for name in names
        ]
        categories = [i for i, factor in enumerate(factors) if factor.kind == "category"]
        whole, positions = [] if intercept else categories[:1], range(len(factors))
        return cls(factors, [[(i, i not in whole)] for i in positions], [[i] for i in positions])

    def with_every_level(self) -> "Design":
        blocks, terms = [], []
        for block, term in zip(self.blocks, self.terms, strict=True):
            if not self.only_categories(term) or term not in terms:
                blocks.append([(i, False) for i in term] if self.only_categories(term) else block)
                terms.append(term)
        return Design(self.factors, blocks, terms, self.offsets, self.outcome, shrunk=True)

    def only_categories(self, term: list[int]) -> bool:
        return all(self.factors[i].kind == "category" for i in term)

    def term_name(self, term: list[int]) -> str:
        return ":".join(self.factors[i].name for i in term)

    @property
    def names(self) -> list[str]:
        parts = ([self.factors[i].names(reduced) for i, reduced in block] for block in self.blocks)
        return [":".join(reversed(names)) for part in parts for names in product(*reversed(part))]

    @cached_property
    def spans(self) -> list[range]:
        """Each block's columns."""
        widths = (prod(self.factors[i].width(reduced) for i, reduced in block) for block in self.blocks)
        return [range(start, stop) for start, stop in pairwise(accumulate(widths, initial=0))]

    @property
    def main_categories(self) -> list[tuple[Factor, bool, range]]:
        """Each category that is a term by itself, whether it drops its first level, and its columns."""
        return [
            (self.factors[term[0]], block[0][1], span)
            for block, term, span in zip(self.blocks, self.terms, self.spans, strict=True)
            if len(term) == 1 and self.only_categories(term)
        ]

    def matrix(self, columns: Columns) -> ModelMatrix:
        spans = self.spans
        # A category times a number is dense anyway. It may be close to the category's own columns, and only
        # dense columns can be told apart to full precision.
        sloped = {i for term in self.terms if not self.only_categories(term) for i in term}
        coded = [
            j
            for j, term in enumerate(self.terms)
            if self.only_categories(term)
            and (self.shrunk or (len(spans[j]) >= _SPARSE_WIDTH and sloped.isdisjoint(term)))
        ]
        width = sum(map(len, spans))
        n_dense = width - sum(len(spans[j]) for j in coded)
        _check_size(columns.n_rows, width, n_dense, max((len(spans[j]) for j in coded), default=0))
        dense = np.empty((n_dense, columns.n_rows))
        places: list[int] = []
        sparse: list[tuple[int, Ints, Ints]] = []
        for j, (block, span) in enumerate(zip(self.blocks, spans, strict=True)):
            if j in coded:
                sparse.append((j, np.arange(span.start, span.stop), self._codes(block, columns)))
            else:
                dense[len(places) : len(places) + len(span)] = self._values(block, columns)
                places.extend(span)
        indicators = Indicators.of_codes(columns.n_rows, sparse) if sparse else None
        return ModelMatrix(dense.T, np.array(places, dtype=np.intp), indicators, width)

    def _values(self, block: list[tuple[int, bool]], columns: Columns) -> Floats:
        values, *others = (self.factors[i].encode(columns, reduced) for i, reduced in block)
        for other in others:
            values = (other[:, None] * values).reshape(len(other) * len(values), columns.n_rows)
        return values

    def _codes(self, block: list[tuple[int, bool]], columns: Columns) -> Ints:
        """Each row's column in a block of categories, or -1 for none."""
        codes, *others = (self.factors[i].codes(columns, self.shrunk) - reduced for i, reduced in block)
        stride = 1
        for (i, reduced), other in zip(block, others, strict=False):
            stride *= self.factors[i].width(reduced)
            codes = np.where((codes < 0) | (other < 0), -1, codes + stride * other)
        return codes


def _check_size(n_rows: int, width: int, n_dense: int, widest: int) -> None:
    if widest > MAX_LEVELS:
        raise InputError(
            f"An interaction has {widest:,} cells, and the limit is {MAX_LEVELS:,}. Group levels."
        )
    if width - widest > (limit := min(MAX_DENSE, MAX_CROSS_CELLS // max(widest, 1))):
        beside = f" beside the {widest:,} of its widest term" * bool(widest)
        raise InputError(
            f"The model has {width - widest:,} coefficients{beside}, and the limit is {limit:,}. "
            "Group levels, or remove interactions."
        )
    if n_dense * n_rows > MAX_CELLS:
        raise InputError(
            f"{n_rows:,} rows × {n_dense:,} dense columns is over the limit of {MAX_CELLS:,}. "
            "Remove interactions with numbers, or merge equal rows and give weights or exposure."
        )
