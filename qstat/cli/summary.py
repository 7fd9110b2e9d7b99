"""What `qstatkit impute` says when it is done: what it filled, and what it took each column for."""

import argparse
from typing import Any

_MOST_COLUMNS = 40
_MOST_RULES = 10
_WIDEST_NAME = 28


def counts(table: Any, filled: Any) -> tuple[Any, Any]:
    """The cells that were filled, and the blanks that are left, by column."""
    import pandas as pd

    from qstat.tables.files.table_file import changed

    return pd.Series({name: changed(table[name], filled[name]).sum() for name in table}), filled.isna().sum()


def describe(
    options: argparse.Namespace, schema: Any, rules: Any, n_rows: int, filled: Any, left: Any
) -> str:
    times = f", {m} times" if (m := options.m or options.draws) else ""
    lines = [f"Filled {filled.sum():,} blank(s) in {(filled > 0).sum()} of {len(left)} columns{times}."]
    lines += _roles([column for column in schema.columns if column.name in left], filled)
    told = rules.decisions if rules else []
    lines += told[:_MOST_RULES]
    if len(told) > _MOST_RULES:
        lines.append(f"The page of --report lists {len(told) - _MOST_RULES} more rules.")
    if left.any():
        lines.append(f"Left {left.sum():,} blank(s) in {(left > 0).sum()} column(s).")
    written = filter(None, (f"{options.output} ({n_rows:,} row(s){times})", options.save, options.report))
    return "\n".join([*lines, f"Wrote {', '.join(written)}."])


def _roles(columns: list[Any], filled: Any) -> list[str]:
    """Doubtful columns come first. Of a wide table's other columns, the names are grouped by role."""
    columns = sorted(columns, key=lambda column: not column.doubtful)
    shown = columns if len(columns) <= _MOST_COLUMNS else [column for column in columns if column.doubtful]
    rows = [
        (
            "?" if column.doubtful else "",
            str(column.name),
            column.role,
            f"{filled.get(column.name, 0):,}",
            column.reason,
        )
        for column in shown
    ]
    width = min(_WIDEST_NAME, max(len(str(column.name)) for column in columns))
    lines = [
        f"{mark:1} {name:{max(width, 6)}}  {role:8}  {count:>7}  {reason}"
        for mark, name, role, count, reason in [("", "column", "role", "filled", "why"), *rows]
        if rows
    ]
    groups: dict[str, list[str]] = {}
    for column in columns[len(shown) :]:
        groups.setdefault(column.role, []).append(str(column.name))
    lines += [f"  {role} ({len(names)}): {', '.join(names)}" for role, names in groups.items()]
    if any(column.doubtful for column in columns):
        lines.append("? marks a column that the data leave open to doubt. Check its role and its codes.")
    return lines
