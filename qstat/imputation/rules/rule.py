"""One rule, in the words that a user types. A saved model holds these, and nothing made from them."""

import ast
from collections.abc import Hashable
from dataclasses import dataclass
from typing import Any

from qstat.wording import rule_setting

KINDS = ("derived", "low", "high", "only_if")


@dataclass(frozen=True)
class Rule:
    kind: str  # one of KINDS
    column: int  # among the modelled ones
    expression: str
    otherwise: str | None = None  # an `only_if` column's value where it does not apply; None for a blank
    found: bool = False
    n_rows: int = 0  # those with enough observed cells to check it
    n_broken: int = 0

    @property
    def option(self) -> str:
        return "bounds" if self.kind in ("low", "high") else self.kind

    @property
    def leaves_blank(self) -> bool:
        return self.kind == "only_if" and self.otherwise is None

    @property
    def value(self) -> Any:
        """What its option has for its column."""
        if self.option == "bounds":
            end = as_typed(self.expression)
            return (end, None) if self.kind == "low" else (None, end)
        if self.otherwise is None:
            return True if self.expression == "True" else self.expression
        return self.expression, as_typed(self.otherwise)

    def spelled(self, name: Hashable) -> str:
        return rule_setting(self.option, name, self.value)

    def sentence(self, name: Hashable) -> str:
        origin = f"Rule found in {self.n_rows:,} rows" if self.found else "Rule declared"
        broken = f" {self.n_broken:,} of {self.n_rows:,} observed rows break it, and stay as given."
        blank = " Other rows stay blank." * (self.leaves_blank and self.value is not True)
        return f"{origin}: {self.spelled(name)}.{blank}{broken * bool(self.n_broken)}"


def as_typed(text: str) -> Any:
    """The number or label that `text` spells, and else `text` itself."""
    try:
        return ast.literal_eval(text)
    except (SyntaxError, ValueError, TypeError):
        return text
