"""A table larger than all the workers' memory, imputed on a local cluster and then on one machine.

python -m benchmarks.cluster [--threads 2] [--memory 700] [--columns 20] [--max-rows N]
"""

import argparse
import time
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import pandas as pd

import qstat
from qstat.cli.cluster import local_cluster
from qstat.partitioned.folders import Folder

ROWS_A_FILE = 50_000
BLANK_SHARE = 0.1
OVER_THE_LIMIT = 1.1
N_FACTORS = 4


def complete_rows(number: int, n_columns: int) -> np.ndarray:
    """One file's true values: noisy mixtures of a few factors, every other one bent."""
    loadings = np.random.default_rng(0).normal(size=(N_FACTORS, n_columns))
    rng = np.random.default_rng([1, number])
    values = rng.normal(size=(ROWS_A_FILE, N_FACTORS)) @ loadings
    values[:, ::2] = np.abs(values[:, ::2])
    return values + rng.normal(0, 0.3, values.shape)


def write_table(folder: Path, n_files: int, n_columns: int) -> None:
    folder.mkdir()
    for number in range(n_files):
        values = complete_rows(number, n_columns)
        values[np.random.default_rng([2, number]).random(values.shape) < BLANK_SHARE] = np.nan
        pd.DataFrame(values).add_prefix("x").to_parquet(folder / f"{number:06}.parquet", use_dictionary=False)


def error(filled: np.ndarray, blank: np.ndarray) -> float:
    """The root mean squared error of the fills over the SD, averaged over columns."""
    squares = np.zeros(filled.shape[1])
    for number, part in enumerate(np.split(filled, len(filled) // ROWS_A_FILE)):
        squares += ((part - complete_rows(number, filled.shape[1])) ** 2).sum(axis=0)
    return float(
        np.mean(np.sqrt(squares / blank.sum(axis=0)) / complete_rows(0, filled.shape[1]).std(axis=0))
    )


def peak_memory(dask_worker: Any) -> float:
    return max(dask_worker.monitor.range_query(0)["memory"]) / 1e6


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--threads", type=int, default=2, help="workers, and threads on one machine")
    parser.add_argument("--memory", type=int, default=700, help="each worker's limit in MB")
    parser.add_argument("--columns", type=int, default=20)
    parser.add_argument("--max-rows", type=int, help="rows to learn from, on both sides")
    options = parser.parse_args()
    limit, file_size = options.threads * options.memory, ROWS_A_FILE * options.columns * 8 / 1e6
    n_files = int(np.ceil(OVER_THE_LIMIT * limit / file_size))
    settings = {"n_jobs": options.threads, "max_rows": options.max_rows, "progress": False}
    with TemporaryDirectory() as scratch:
        source, target = Path(scratch, "in"), Path(scratch, "out")
        write_table(source, n_files, options.columns)
        qstat.impute(pd.read_parquet(next(source.iterdir())), max_rows=1000, progress=False)  # Compile first.
        with local_cluster(options.threads, memory_limit=options.memory * 10**6) as client:
            workers, start = set(client.nthreads()), time.perf_counter()
            folder = Folder.read(source)
            folder.write(qstat.impute(folder.table, **settings), target)
            cluster_seconds = time.perf_counter() - start
            peak, n_lost = max(client.run(peak_memory).values()), len(workers - set(client.nthreads()))
        start = time.perf_counter()
        table = pd.read_parquet(source)
        in_memory = qstat.impute(table, **settings)
        in_memory.to_parquet(Path(scratch, "out.parquet"))
        machine_seconds = time.perf_counter() - start
        blank, here, there = table.isna().to_numpy(), in_memory.to_numpy(), pd.read_parquet(target).to_numpy()
    print(f"{len(blank):,} rows of {options.columns} columns: {n_files * file_size:,.0f} MB.")
    print(
        f"{options.threads} worker(s) with {limit:,} MB in all; largest seen {peak:.0f} MB; {n_lost} restarted."
    )
    print(f"Cells that differ: {np.count_nonzero(here != there):,}.\n")
    print("| Where | Error | Seconds, with reading and writing |\n| --- | --- | --- |")
    for name, filled, seconds in (
        ("Cluster", there, cluster_seconds),
        ("One machine", here, machine_seconds),
    ):
        print(f"| {name} | {error(filled, blank):.5f} | {seconds:.1f} |")


if __name__ == "__main__":
    main()
