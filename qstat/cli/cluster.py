"""The `--scheduler` option, and the Dask cluster that a command runs on."""

import argparse
import logging
import warnings
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from qstat.errors import InputError, QstatError, QstatWarning, require

_LOCAL: dict[str, Any] = {
    # Even with no dashboard, the scheduler and the workers would serve pages of their state and logs.
    "distributed.scheduler.http.routes": [],
    "distributed.worker.http.routes": [],
    # A worker that paused for memory it cannot spill would wait for ever. It goes on, or is restarted.
    "distributed.worker.memory.pause": False,
}
# The model is in the graph on purpose, once, so that it outlives any worker.
_LARGE_MODEL = {"distributed.admin.large-graph-warning-threshold": "2GB"}


def add_argument(parser: argparse.ArgumentParser, work: str) -> None:
    parser.add_argument(
        "--scheduler", metavar="ADDRESS", help=f"a Dask scheduler, such as tcp://HOST:8786, for {work}"
    )


@contextmanager
def local_cluster(n_workers: int | None, **options: Any) -> Iterator[Any]:
    """A client of new workers on this machine, one thread each. Nobody else can reach them or their files."""
    from qstat.kernels import thread_count

    distributed = require("distributed", "dask")
    # Loopback is open to every user of the machine, so connections need a key made for this run.
    require("cryptography", "dask")
    with (
        TemporaryDirectory(prefix="qstat-") as private,
        require("dask", "dask").config.set({"temporary-directory": private, **_LOCAL, **_LARGE_MODEL}),
        distributed.LocalCluster(
            n_workers=thread_count(n_workers),
            threads_per_worker=1,
            host="127.0.0.1",
            security=True,
            dashboard_address=None,
            scheduler_kwargs={"dashboard_address": "127.0.0.1:0"},
            silence_logs=logging.CRITICAL,  # A failed task's log quotes its rows.
            **options,
        ) as cluster,
        distributed.Client(cluster) as client,
    ):
        # The command gives each warning once, for the whole table.
        client.run(warnings.simplefilter, "ignore", QstatWarning)
        yield client


@contextmanager
def connected(scheduler: str | None, n_workers: int | None = None) -> Iterator[Any]:
    """A client of the scheduler at that address, or else of a local cluster that ends with the block."""
    distributed = require("distributed", "dask")
    with ExitStack() as stack:
        if scheduler is None:
            client = stack.enter_context(local_cluster(n_workers))
        else:
            stack.enter_context(require("dask", "dask").config.set(_LARGE_MODEL))
            try:
                client = stack.enter_context(distributed.Client(scheduler))
            except (OSError, ValueError, TypeError) as error:
                raise QstatError(f"Cannot reach a Dask scheduler at {scheduler}: {error}") from None
            if not client.nthreads():
                warnings.warn(f"{scheduler} has no worker yet. Waiting for one.", QstatWarning, 3)
                client.wait_for_workers(1)
        try:
            yield client
        except distributed.KilledWorker:
            raise QstatError(
                "Workers died again and again on one task, most likely for lack of memory. "
                "Give each more (on this machine, lower --threads), or write the files with smaller row groups."
            ) from None


@contextmanager
def spread(scheduler: str | None) -> Iterator[None]:
    """Send chains and repeats to the scheduler's workers. Without one they stay in this process."""
    if scheduler is None:
        yield
        return
    from joblib import parallel_config

    with connected(scheduler), parallel_config(backend="dask"):
        yield


def check_folder_options(options: argparse.Namespace) -> None:
    """Refuse what `impute` cannot do with a Parquet folder, before a cluster starts."""
    from qstat.partitioned.folders import check_output

    for name in ("m", "report"):
        if getattr(options, name) is not None:
            raise InputError(f"--{name} needs the table in memory, so give it one file and not a folder.")
    if options.na and (options.model or not all("=" in item for item in options.na)):
        raise InputError(
            "With a Parquet folder, --na takes COLUMN=CODE, and a saved model uses its own codes."
        )
    for name in ("sep", "decimal", "encoding", "sheet"):
        if getattr(options, name) is not None:
            raise InputError(f"--{name} does not apply to a Parquet folder, whose cells are read as stored.")
    source = Path(options.input).resolve()
    for path in filter(None, (options.output, options.save)):
        if Path(path).resolve().is_relative_to(source):
            raise InputError(f"Cannot write {path}: it is in the input folder. Choose another place.")
    check_output(options.output)
