"""Reading a large file and writing it back filled, beside libraries that only read and write.

python -m benchmarks.files

Each job runs in a new process on one thread. Seconds are processor time, and memory is the rise of the peak.
"""

import argparse
import os
import resource
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from multiprocessing import get_context
from pathlib import Path
from tempfile import TemporaryDirectory
from time import process_time

import numpy as np
import pandas as pd
import polars as pl
import psutil
import pyarrow.csv
import python_calamine
import xlsxwriter

from benchmarks.common import parser_for, run_parts
from qstat.tables.files import read_table

Job = Callable[[Path, Path], float | None]  # It may return the seconds that are not to count.


def _make(path: Path, n_rows: int) -> float:
    """An id, two columns of labels and 17 of numbers, a tenth of them blank. Returns its megabytes in pandas."""
    rng = np.random.default_rng(0)
    columns = {"sex": rng.choice(["F", "M"], n_rows), "site": rng.choice(["north", "south", "east"], n_rows)}
    table = pd.DataFrame(columns | {f"x{j}": rng.normal(100, 20, n_rows).round(j % 3) for j in range(17)})
    table = table.mask(rng.random(table.shape) < 0.1)
    table.insert(0, "id", [f"P{i:07}" for i in range(n_rows)])
    if path.suffix == ".csv":
        pl.from_pandas(table).write_csv(path)
    else:
        _write_rows(path, [list(table), *table.astype(object).where(table.notna(), None).to_numpy().tolist()])
    return float(table.memory_usage(deep=True).sum() / 1e6)


def _write_rows(path: Path, rows: list[list[object]]) -> None:
    with xlsxwriter.Workbook(path, {"constant_memory": True}) as book:
        page = book.add_worksheet()
        for i, row in enumerate(rows):
            page.write_row(i, 0, row)


def _qstat(source: Path, output: Path) -> float:
    file = read_table(source)
    started = process_time()
    filled = file.frame.ffill()
    filling = process_time() - started
    file.write(output, filled)
    return filling


def _polars(source: Path, output: Path) -> None:
    pl.read_csv(source).write_csv(output)


def _pyarrow(source: Path, output: Path) -> None:
    pyarrow.csv.write_csv(pyarrow.csv.read_csv(source), output)


def _calamine_and_xlsxwriter(source: Path, output: Path) -> None:
    page = python_calamine.load_workbook(source).get_sheet_by_index(0, load_merged_cells=False)
    _write_rows(output, page.to_python())


def _measured(job: Job, source: Path) -> tuple[float, float]:
    before, started = psutil.Process().memory_info().rss, process_time()
    skipped = job(source, source.with_stem("out")) or 0.0
    return process_time() - started - skipped, (
        resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 - before
    ) / 1e6


def _apart(work: Callable[[], object]) -> object:
    with ProcessPoolExecutor(1, get_context("spawn")) as process:
        return process.submit(work).result()


def _compare(name: str, n_rows: int, jobs: dict[str, Job], repeats: int) -> pd.DataFrame:
    os.environ.update(POLARS_MAX_THREADS="1", OMP_NUM_THREADS="1")
    with TemporaryDirectory() as folder:
        source = Path(folder, name)
        size = _apart(partial(_make, source, n_rows))
        rows = {
            label: np.median([_apart(partial(_measured, job, source)) for _ in range(repeats)], axis=0)
            for label, job in jobs.items()
        }
        print(f"\n{name}: {source.stat().st_size / 1e6:.0f} MB on disk, {size:.0f} MB as a table")
    table = pd.DataFrame(rows, ["seconds", "MB"]).T.rename_axis("read and written by")
    return table.assign(
        **{
            "time / fastest library": table["seconds"] / table["seconds"][1:].min(),
            "memory / table": table["MB"] / size,
        }
    )


def text(options: argparse.Namespace) -> pd.DataFrame:
    """A CSV file of 100 MB"""
    return _compare("in.csv", 950_000, {"qstat": _qstat, "Polars": _polars, "pyarrow": _pyarrow}, 3)


def workbook(options: argparse.Namespace) -> pd.DataFrame:
    """A workbook of 100,000 rows"""
    return _compare(
        "in.xlsx", 100_000, {"qstat": _qstat, "calamine and XlsxWriter": _calamine_and_xlsxwriter}, 1
    )


if __name__ == "__main__":
    run_parts(parser_for(__doc__, threads=1), [text, workbook])
