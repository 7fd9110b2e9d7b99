"""Random tables in each format are filled by the command. Another reader then finds all else unchanged."""

import csv
import datetime
import gzip
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pyarrow.parquet as pq
import pyreadstat
import pytest

from qstat.cli import main

LABELS = ["yes", "no", "None", "Zürich", 'a "b", c', "=1+1", "x;y", "<b>&"]


def random_table(rng):
    n = int(rng.integers(25, 60))
    makers = {
        "real": lambda: rng.normal(50, 20, n).round(rng.integers(1, 4)),
        "tiny": lambda: rng.normal(0, 1e-7, n).round(12),
        "whole": lambda: pd.array(rng.integers(20, 70, n), "Int32"),
        "label": lambda: rng.choice(rng.choice(LABELS, 3, replace=False), n),
        "flag": lambda: pd.array(rng.random(n) < 0.5, "boolean"),
        "day": lambda: [
            datetime.date(2020, 1, 1) + datetime.timedelta(int(d)) for d in rng.integers(0, 999, n)
        ],
    }
    kinds = ["real", *rng.choice(list(makers), 6)]
    table = pd.DataFrame({f"{kind}{j}": makers[kind]() for j, kind in enumerate(kinds)})
    table = table.mask(rng.random(table.shape) < 0.15)
    table.insert(0, "id", [f"{i:05}" for i in range(n)])
    return table


def save(table, path, rng):
    """Returns the function that gives such a file's types and cells, with None for a blank."""
    suffix = path.suffix
    if suffix in (".csv", ".tsv", ".gz"):
        sep = "\t" if suffix == ".tsv" else rng.choice([",", ";"])
        quoting = int(rng.choice([csv.QUOTE_MINIMAL, csv.QUOTE_NONNUMERIC]))
        decimal = "," if sep == ";" else "."
        table.to_csv(
            path,
            index=False,
            sep=sep,
            decimal=decimal,
            quoting=quoting,
            lineterminator=rng.choice(["\n", "\r\n"]),
        )

        def load(path):
            with (gzip.open if suffix == ".gz" else open)(path, "rt", encoding="utf-8", newline="") as file:
                return None, [[cell or None for cell in row] for row in csv.reader(file, delimiter=sep)]

    elif suffix == ".xlsx":
        options = {"options": {"strings_to_formulas": False}}
        table.to_excel(path, index=False, engine="xlsxwriter", engine_kwargs=options)

        def load(path):
            rows = openpyxl.load_workbook(path).active.rows
            return None, [
                [None if c.value is None else (c.data_type, c.value, c.number_format) for c in row]
                for row in rows
            ]

    elif suffix == ".parquet":
        table.to_parquet(path)

        def load(path):
            stored = pq.read_table(path)
            return (stored.schema, stored.schema.metadata), [list(row.values()) for row in stored.to_pylist()]

    else:
        getattr(pyreadstat, f"write_{suffix[1:]}")(table, str(path))

        def load(path):
            frame, meta = getattr(pyreadstat, f"read_{suffix[1:]}")(str(path))
            cells = frame.astype(object).where(frame.notna() & (frame != ""), None)
            return (meta.readstat_variable_types, meta.original_variable_types), cells.to_numpy().tolist()

    return load


@pytest.mark.parametrize("seed", range(8))
@pytest.mark.parametrize("suffix", [".csv", ".tsv", ".csv.gz", ".xlsx", ".parquet", ".sav", ".dta"])
def test_every_observed_cell_type_and_row_is_unchanged(tmp_path, suffix, seed):
    rng = np.random.default_rng([seed, len(suffix), ord(suffix[1])])
    table, source, output = random_table(rng), Path(tmp_path, f"in{suffix}"), Path(tmp_path, f"out{suffix}")
    load = save(table, source, rng)
    assert main(["impute", str(source), "-o", str(output), "--threads", "1"]) == 0
    (old_types, old), (new_types, new) = load(source), load(output)
    assert new_types == old_types
    for name, before, after in zip(table, zip(*old, strict=True), zip(*new, strict=True), strict=True):
        assert (
            tuple(None if cell is None else kept for cell, kept in zip(before, after, strict=True)) == before
        )
        if name.startswith(("label", "flag")):
            assert set(after) == set(before) - {None}
        else:
            assert after.count(None) == (before.count(None) if name.startswith("day") else 0)
