"""The one HTML page of every report: self-contained, with all text escaped."""

import base64
import io
import os
from collections.abc import Sequence
from dataclasses import dataclass
from importlib.resources import files
from typing import Any

import pandas as pd

from qstat import __version__
from qstat.atomic import atomic_path
from qstat.errors import require


@dataclass(frozen=True)
class Section:
    """Each block is a paragraph (str), a list of sentences, a DataFrame or a matplotlib figure."""

    title: str
    blocks: Sequence[Any]


@dataclass(frozen=True)
class Page:
    title: str
    lead: str
    sections: Sequence[Section]

    def html(self) -> str:
        environment = require("jinja2", "report").Environment(autoescape=True, trim_blocks=True)
        template = environment.from_string(files(__package__).joinpath("page.html").read_text("utf-8"))
        sections = [(section.title, [_block(block) for block in section.blocks]) for section in self.sections]
        return template.render(title=self.title, lead=self.lead, sections=sections, version=__version__)

    def save(self, path: str | os.PathLike[str]) -> None:
        with atomic_path(path) as draft:
            draft.write_text(self.html(), encoding="utf-8")


def _block(block: Any) -> dict[str, Any]:
    if isinstance(block, str):
        return {"text": block}
    if isinstance(block, list | tuple):
        return {"bullets": block}
    if isinstance(block, pd.DataFrame):
        table = block.reset_index() if any(block.index.names) else block
        rows = [[_cell(value) for value in row] for row in table.itertuples(index=False)]
        return {
            "header": list(table.columns),
            "rows": rows,
            "numeric": [t.kind in "fiu" for t in table.dtypes],
        }
    image = io.BytesIO()
    block.savefig(image, format="png", dpi=160)
    return {"image": base64.b64encode(image.getvalue()).decode(), "width": round(block.get_figwidth() * 110)}


def _cell(value: Any) -> str:
    if pd.isna(value) is True:
        return "–"
    return figures(value) if isinstance(value, float) else str(value)


def figures(value: float) -> str:
    """Three significant figures, trailing zeros among them, or a large number in full."""
    if value == 0:
        return "0"
    return f"{value:,.0f}" if 99.95 <= abs(value) < 1e12 else f"{value:#.3g}"
