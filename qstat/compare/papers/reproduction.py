"""The result of a reproduction."""

from dataclasses import dataclass

import pandas as pd

QUICK = "Quick mode: fewer rows and runs than the paper's. It checks the set-up, not the claims."


@dataclass(frozen=True)
class Reproduction:
    """`findings` sets what we measured beside the paper's claims. `notes` says what we had to choose."""

    title: str
    findings: list[str]
    tables: dict[str, pd.DataFrame]
    notes: list[str]

    def to_markdown(self) -> str:
        parts = [f"# {self.title}", _bullets(self.findings)]
        for caption, table in self.tables.items():
            parts += [f"## {caption}", _markdown(table)]
        return "\n\n".join([*parts, "## Notes", _bullets(self.notes)])


def _bullets(items: list[str]) -> str:
    return "\n".join(f"- {item}" for item in items)


def _markdown(table: pd.DataFrame) -> str:
    rows = [list(table.columns), *table.fillna("").to_numpy().tolist()]
    widths = [max(len(str(cell)) for cell in column) for column in zip(*rows, strict=True)]
    rows.insert(1, ["-" * width for width in widths])
    padded = ((str(cell).ljust(width) for cell, width in zip(row, widths, strict=True)) for row in rows)
    return "\n".join(f"| {' | '.join(row)} |" for row in padded)
