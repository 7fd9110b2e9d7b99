"""All the rules of a table, how they link its columns, and the range that each column may take."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from types import MappingProxyType
from typing import NamedTuple, Self

import numpy as np

from qstat.arrays import Bools, Floats, Ints
from qstat.expressions import Tree
from qstat.imputation.rules.intervals import Range
from qstat.imputation.rules.laws import Law, columns_in, laws_of
from qstat.imputation.rules.limits import without_marks
from qstat.imputation.rules.rule import Rule
from qstat.imputation.rules.tails import Tail
from qstat.tables import Schema

_MARGIN = 0.25  # of the usual range
_FARTHER_FOUND = 12  # found rules that are consulted for a column, besides its own


class Known(NamedTuple):
    """What is known of some rows."""

    values: Floats  # (columns, rows), with NaN for each cell that is still to be filled
    observed: Bools
    limits: Mapping[int, Floats] = MappingProxyType({})  # as in `limits_by_row`

    @classmethod
    def of(cls, values: Floats, limits: dict[int, Floats]) -> Self:
        values = without_marks(values, limits) if limits else values.copy()
        return cls(values, ~np.isnan(values), limits)


@dataclass(frozen=True, eq=False)
class Rulebook:
    schema: Schema
    rules: Sequence[Rule]
    steps: Floats  # (columns,) as in `Resolution`
    tails: Sequence[Tail] = ()  # of the columns with detection limits

    @cached_property
    def tail_of(self) -> dict[int, Tail]:
        return {tail.column: tail for tail in self.tails}

    @cached_property
    def _read(self) -> tuple[list[Law], dict[int, Tree]]:
        return laws_of(self.rules, self.schema)

    @property
    def laws(self) -> list[Law]:
        return self._read[0]

    @property
    def applies(self) -> dict[int, Tree]:
        """The condition of each column that does not apply to every row."""
        return self._read[1]

    @cached_property
    def own(self) -> dict[int, list[Law]]:
        """The laws that read each column, for the columns that have any or have detection limits."""
        own: dict[int, list[Law]] = {column: [] for column in self.tail_of}
        for law in self.laws:
            for column in law.columns:
                own.setdefault(column, []).append(law)
        return own

    @cached_property
    def order(self) -> list[int]:
        """The columns with laws. Those with detection limits come first, then categories, then deciders."""
        depth = dict.fromkeys(self.own, 0)
        for _ in range(2):
            for rule, _, columns, *_ in self.laws:
                if rule.kind in ("derived", "only_if"):
                    depth[rule.column] = 1 + max((depth[j] for j in columns if j != rule.column), default=0)
        return sorted(
            depth, key=lambda j: (j not in self.tail_of, not self.schema.modelled[j].levels, depth[j], j)
        )

    @cached_property
    def deciders(self) -> dict[int, Ints]:
        """(columns, 1) for each of `applies`: those that its condition reads."""
        return {j: np.array(columns_in(tree), np.intp)[:, np.newaxis] for j, tree in self.applies.items()}

    @cached_property
    def free(self) -> set[int]:
        """The columns whose only law says where they apply, which leaves their values alone."""
        return {
            j
            for j, laws in self.own.items()
            if all(law.rule.leaves_blank and law.rule.column == j for law in laws)
        }

    @cached_property
    def in_equations(self) -> set[int]:
        return {j for law in self.laws if law.rule.kind == "derived" for j in law.columns}

    @cached_property
    def linked(self) -> dict[int, list[int]]:
        """For each column, all that a path of laws leads to, itself first and the nearest next."""
        linked = {}
        for column in self.own:
            reached, seen = [column], {column}
            for each in reached:
                new = dict.fromkeys(j for law in self.own[each] for j in law.columns if j not in seen)
                reached.extend(new)
                seen.update(new)
            linked[column] = reached
        return linked

    @cached_property
    def consulted(self) -> dict[int, list[Law]]:
        """For each column, laws from the farthest to its own. Declared ones go first, so they win a conflict."""
        consulted = {}
        for column, linked in self.linked.items():
            near = list({id(law): law for j in linked for law in self.own[j]}.values())
            declared = [law for law in near if not law.rule.found][::-1]
            found = [law for law in near if law.rule.found][: len(self.own[column]) + _FARTHER_FOUND][::-1]
            consulted[column] = declared + found + declared * (len(near) > 1)
        return consulted

    def counted(self, counts: list[tuple[int, int]]) -> "Rulebook":
        """With each rule's rows checked, and rows that break it."""
        rules = [replace(r, n_rows=n, n_broken=k) for r, (n, k) in zip(self.rules, counts, strict=True)]
        return replace(self, rules=rules)

    def spelled(self, rule: Rule) -> str:
        return rule.spelled(self.schema.modelled[rule.column].name)

    @property
    def decisions(self) -> list[str]:
        columns = self.schema.modelled
        tails = [t.sentence(columns[t.column].name, columns[t.column].censored) for t in self.tails]
        return [rule.sentence(columns[rule.column].name) for rule in self.rules] + tails

    def tied(self, column: int) -> set[int]:
        """It, and the columns that share with it a law which could be read either way round."""
        return {column}.union(*(law.columns for law in self.own[column] if not law.rule.leaves_blank))

    def dependents(self, column: int) -> list[int]:
        """The columns that `column` may leave blank."""
        return [j for j, condition in self.applies.items() if column in columns_in(condition)]

    def usual(self, column: int) -> Range:
        """Fills stay in this range unless a law takes them out of it."""
        described = self.schema.modelled[column]
        if column not in self.tail_of:
            return described.low, described.high
        _, lows, highs = self.tail_of[column].ranges.T
        return lows.min(initial=described.low), highs.max(initial=described.high)

    def signed(self, column: int) -> Range:
        """Where laws leave no room in the usual range, a column that is never negative stays so."""
        low, high = self.usual(column)
        return (low, high) if self.schema.modelled[column].levels else (0.0 if low >= 0 else -np.inf, np.inf)

    def near(self, column: int) -> Range:
        """A found rule that points far outside the usual range has met a typing error, and is passed over."""
        (low, high), (least, most) = self.usual(column), self.signed(column)
        if not all(law.rule.found for law in self.own[column]):
            return least, most
        margin = _MARGIN * (high - low)
        return max(least, low - margin), min(most, high + margin)

    def possible(self, column: int) -> Range:
        """Only a declared rule is trusted to change a column's sign."""
        if self.schema.modelled[column].levels or all(law.rule.found for law in self.own[column]):
            return self.near(column)
        return -np.inf, np.inf
