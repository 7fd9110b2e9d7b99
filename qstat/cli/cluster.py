"""The `--scheduler` option, and the Dask cluster that a command runs on."""

import argparse
import logging
import warnings
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from tempfile import TemporaryDirectory
from typing import Any

from qstat.errors import QstatError, QstatWarning, require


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
        require("dask", "dask").config.set({"temporary-directory": private, **_NO_PAGES}),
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


# Even with no dashboard, the scheduler and the workers would serve pages of their state and logs.
_NO_PAGES = {"distributed.scheduler.http.routes": [], "distributed.worker.http.routes": []}


@contextmanager
def connected(scheduler: str | None, n_workers: int | None = None) -> Iterator[Any]:
    """A client of the scheduler at that address, or else of a local cluster that ends with the block."""
    distributed = require("distributed", "dask")
    with ExitStack() as stack:
        if scheduler is None:
            client = stack.enter_context(local_cluster(n_workers))
        else:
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
