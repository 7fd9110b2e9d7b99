"""One variable of a model: a number, a category, a polynomial or a spline."""

import warnings
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from scipy.interpolate import BSpline

from qstat.arrays import Floats, Ints
from qstat.errors import InputError, QstatWarning
from qstat.glm.columns import Columns, as_categories, as_numbers, is_category, unit_of
from qstat.glm.expressions import Tree, evaluate
from qstat.tables.column import listing, spell
from qstat.wording import row_name, setting

MAX_LEVELS = 50_000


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
            return cls(name, tree, constants={"unit": unit} if (unit := unit_of(cells)) else {})
        labels = as_categories(name, cells)
        levels = [labels.labels[code] for code in np.flatnonzero(np.bincount(labels.codes)).tolist()]
        if len(levels) > MAX_LEVELS:
            raise InputError(
                f"{name!r} has {len(levels):,} levels, and the limit is {MAX_LEVELS:,}. Group its levels."
            )
        if not labels.declared:
            levels.sort(key=None if len({isinstance(level, str) for level in levels}) == 1 else repr)
        return cls(name, tree, "category", list(dict.fromkeys(map(spell, levels))))

    def width(self, reduced: bool) -> int:
        return len(self.levels) - reduced if self.kind == "category" else self.constants.get("width", 1)

    def names(self, reduced: bool) -> list[str]:
        if self.kind == "category":
            return [f"{self.name}[{'T.' * reduced}{level}]" for level in self.levels[reduced:]]
        if self.kind == "number":
            return [self.name]
        return [f"{self.name}[{i + 1}]" for i in range(self.constants["width"])]

    def codes(self, columns: Columns, allow_unseen: bool = False) -> Ints:
        """Each row's level, or -1 for one that the model has not seen."""
        cells = as_categories(self.name, evaluate(self.tree, columns, self.name))
        known = {level: code for code, level in enumerate(self.levels)}
        codes = np.array([known.get(spell(label), -1) for label in cells.labels], dtype=int)[cells.codes]
        if len(rows := np.flatnonzero(codes < 0)):
            found = (
                f"{self.name!r} has the level {cells.labels[cells.codes[rows[0]]]!r} in {row_name(rows[0])}, "
                "which the model has not seen."
            )
            if not allow_unseen:
                raise InputError(
                    f"{found} It knows {listing(self.levels)}. With {setting('penalty', 'auto')}, a new level "
                    "gets the base rate, unless it interacts with a number."
                )
            message = f"{found} Such rows, {len(rows):,} in all, get the base rate."
            warnings.warn(message, QstatWarning, stacklevel=2)
        return codes

    def numbers(self, columns: Columns) -> Floats:
        return as_numbers(self.name, evaluate(self.tree, columns, self.name), self.constants.get("unit"))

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
