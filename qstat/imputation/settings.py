"""What a chain does. The paper's four imputers and our defaults are settings of one loop."""

from dataclasses import dataclass, fields
from typing import Any, Self

from qstat.errors import check_count, unknown

PRESETS = ("default", "paper")
_LEAST = {"batch_size": 2, "max_rows": 100}


@dataclass(frozen=True)
class Settings:
    paper: bool
    draws: bool  # Fills come from donors (MICE), or are the predictions (MissForest).
    n_estimators: int
    max_iter: int
    min_samples_leaf: int
    n_donors: int = 5
    batch_size: int | None = None  # None gives each tree half of the rows.
    max_rows: int | None = None  # None follows the size of the table.

    @classmethod
    def of(cls, preset: str, *, draws: bool, **chosen: Any) -> Self:
        """A preset, with those of `chosen` that are not None in place of its own values."""
        if preset not in PRESETS:
            raise unknown("preset", preset, PRESETS)
        values: dict[str, Any] = {"n_estimators": 16, "max_iter": 3, "min_samples_leaf": 1}
        if preset == "paper":
            values |= {"n_estimators": 10, "max_iter": 10, "batch_size": 150}
        elif draws:
            values |= {"n_estimators": 8, "max_iter": 5, "min_samples_leaf": 3}
        for name, value in chosen.items():
            if value is not None:
                values[name] = check_count(name, value, _LEAST.get(name, 1))
        return cls(paper=preset == "paper", draws=draws, **values)

    @property
    def refines(self) -> bool:
        """Whether each round improves the last one's expected values, for all columns at once."""
        return not self.paper and not self.draws


TUNABLE = tuple(field.name for field in fields(Settings))[2:]
