"""From a table to the model matrix. A design is plain data, so it can be saved and replayed."""

from dataclasses import dataclass, field
from itertools import product
from math import prod
from typing import Any

import numpy as np
from scipy.interpolate import BSpline

from qstat.arrays import Floats, Ints
from qstat.errors import InputError
from qstat.glm.columns import Columns, as_categories, as_numbers, is_category
from qstat.glm.expressions import Tree, evaluate
from qstat.tables.column import listing, spell
from qstat.tables.roles import MAX_LEVELS, infer_column
from qstat.wording import row_name

MAX_COEFFICIENTS = 5000
MAX_CELLS = 250_000_000


@dataclass(frozen=True)
class Factor:
    """`kind` is "number", "category" (the first level is the reference), "poly" or "spline"."""

    name: str
    tree: Tree
    kind: str = "number"
    levels: list[str] = field(default_factory=list)
    constants: dict[str, Any] = field(default_factory=dict)

    @classmethod
    def infer(cls, name: str, tree: Tree, columns: Columns, categorical: bool = False) -> "Factor":
        cells = evaluate(tree, columns, name)
        if not (categorical or is_category(name, cells)):
            return cls(name, tree)
        labels = as_categories(name, cells)
        if np.count_nonzero(np.bincount(labels.codes)) > MAX_LEVELS:
            raise InputError(f"{name!r} has more levels than the limit of {MAX_LEVELS:,}. Group its levels.")
        levels = infer_column(name, labels, categorical=True, number=False).levels
        return cls(name, tree, "category", list(dict.fromkeys(map(spell, levels))))

    def names(self, reduced: bool) -> list[str]:
        if self.kind == "category":
            return [f"{self.name}[{'T.' * reduced}{level}]" for level in self.levels[reduced:]]
        if self.kind == "number":
            return [self.name]
        return [f"{self.name}[{i + 1}]" for i in range(self.constants["width"])]

    def codes(self, columns: Columns) -> Ints:
        cells = as_categories(self.name, evaluate(self.tree, columns, self.name))
        known = {level: code for code, level in enumerate(self.levels)}
        codes = np.array([known.get(spell(label), -1) for label in cells.labels], dtype=int)[cells.codes]
        if (codes < 0).any():
            row = int(codes.argmin())
            raise InputError(
                f"{self.name!r} has the level {cells.labels[cells.codes[row]]!r} in {row_name(row)}, "
                f"which the model has not seen. It knows {listing(self.levels)}."
            )
        return codes

    def numbers(self, columns: Columns) -> Floats:
        return as_numbers(self.name, evaluate(self.tree, columns, self.name))

    def encode(self, columns: Columns, reduced: bool) -> np.ndarray:
        """(width, rows)."""
        if self.kind == "category":
            return np.arange(int(reduced), len(self.levels))[:, None] == self.codes(columns)
        values, constants = self.numbers(columns), self.constants
        if self.kind == "poly":
            standard = (values - constants["center"]) / constants["scale"]
            return (np.vander(standard, constants["width"] + 1, increasing=True) @ constants["mix"]).T
        if self.kind == "spline":
            knots = constants["knots"]
            splines = BSpline(knots, np.eye(constants["width"] + 1), constants["degree"])
            return splines(np.clip(values, knots[0], knots[-1])).T[1:]
        return values[None]


@dataclass(frozen=True)
class Design:
    factors: list[Factor]
    blocks: list[list[tuple[int, bool]]]
    """Each block is a product of factors: their positions, and whether each drops its first level."""
    offsets: list[Factor] = field(default_factory=list)
    outcome: Factor | None = None

    @classmethod
    def of_columns(cls, columns: Columns, names: list[str], intercept: bool = True) -> "Design":
        factors = [
            Factor.infer(name, ["column", name], columns) if columns.named else Factor(name, ["column", name])
            for name in names
        ]
        categories = [i for i, factor in enumerate(factors) if factor.kind == "category"]
        whole = [] if intercept else categories[:1]
        return cls(factors, [[(i, i not in whole)] for i in range(len(factors))])

    @property
    def names(self) -> list[str]:
        parts = ([self.factors[i].names(reduced) for i, reduced in block] for block in self.blocks)
        return [":".join(reversed(names)) for part in parts for names in product(*reversed(part))]

    def matrix(self, columns: Columns) -> Floats:
        widths = [prod(len(self.factors[i].names(reduced)) for i, reduced in block) for block in self.blocks]
        if sum(widths) > MAX_COEFFICIENTS:
            raise InputError(
                f"The model has {sum(widths):,} coefficients, and the limit is {MAX_COEFFICIENTS:,}. "
                "Group levels, or remove interactions."
            )
        if sum(widths) * columns.n_rows > MAX_CELLS:
            raise InputError(
                f"{columns.n_rows:,} rows × {sum(widths):,} coefficients is over the limit of {MAX_CELLS:,}. "
                "Group levels, or merge equal rows and give weights or exposure."
            )
        matrix, start = np.empty((sum(widths), columns.n_rows)), 0
        for block, width in zip(self.blocks, widths, strict=True):
            values, *others = (self.factors[i].encode(columns, reduced) for i, reduced in block)
            for other in others:
                values = (other[:, None] * values).reshape(len(other) * len(values), columns.n_rows)
            matrix[start : start + width] = values
            start += width
        return matrix.T

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> "Design":
        """The inverse of `dataclasses.asdict`."""
        return cls(
            [Factor(**factor) for factor in state["factors"]],
            [[(index, reduced) for index, reduced in block] for block in state["blocks"]],
            [Factor(**factor) for factor in state["offsets"]],
            state["outcome"] and Factor(**state["outcome"]),
        )
