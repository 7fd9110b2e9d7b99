"""One R worker for this process: started at first use, reused, and replaced when it dies."""

import atexit
import os
import pickle
import signal
import subprocess
import sys
import tempfile
import threading
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import Any
from uuid import uuid4

import numpy as np

from qstat.errors import install_command
from rbridge.errors import RError, RMissingError, RTimeoutError, r_install_command

_START_SECONDS = 120
_PIPE_BYTES = 1 << 20


@dataclass(frozen=True)
class Model:
    """A fitted R object. Python owns it, so that it outlives the worker and can be pickled."""

    serialized: bytes = field(repr=False)
    key: str = field(default_factory=lambda: uuid4().hex)


@dataclass(frozen=True)
class Reply:
    value: Any
    model: Model | None
    warnings: list[str]


def _environment() -> dict[str, str]:
    environment = dict(os.environ)
    # Under reticulate this tells rpy2 that R is running already.
    environment.pop("R_SESSION_INITIALIZED", None)
    # A conda environment that was not activated keeps its R beside its Python.
    environment["PATH"] = os.pathsep.join([os.environ.get("PATH", ""), str(Path(sys.executable).parent)])
    environment["PYTHONPATH"] = os.pathsep.join(filter(None, sys.path))
    return environment


def _with_arrays_aside(value: Any, arrays: list[np.ndarray]) -> Any:
    """`value` with each array moved to `arrays`, and its R type and length in its place."""
    if isinstance(value, dict):
        return {name: _with_arrays_aside(item, arrays) for name, item in value.items()}
    if not isinstance(value, np.ndarray):
        return value
    kind, dtype = ("integer", np.int32) if value.dtype == np.int32 else ("double", np.float64)
    arrays.append(np.ascontiguousarray(value, dtype))
    return kind, value.size


class _Worker:
    def __init__(self) -> None:
        if find_spec("rpy2") is None:
            raise RMissingError(f"This needs R and rpy2. Install R, then run: {install_command('r')}")
        self.log = tempfile.TemporaryFile()  # noqa: SIM115 - it lives as long as the worker
        self.process: Any = subprocess.Popen(
            [sys.executable, "-P", str(Path(__file__).with_name("_worker.py"))],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=self.log,
            env=_environment(),
            start_new_session=True,
            pipesize=_PIPE_BYTES,
        )
        self.held: str | None = None  # The key of the model that R still has in memory.
        try:
            self.exchange(None, _START_SECONDS)
        except RError as error:
            raise RMissingError(f"R did not start. Is it on PATH, or R_HOME set? {error}") from None

    def exchange(self, request: dict[str, Any] | None, timeout: float | None) -> Any:
        expired = threading.Event()

        def expire() -> None:
            expired.set()
            self.kill()

        timer = threading.Timer(timeout or 0, expire)
        logged = 0 if request is None else self.log.seek(0, os.SEEK_END)  # Start-up has been logging already.
        try:
            if timeout is not None:
                timer.start()
            if request is not None:
                arrays: list[np.ndarray] = []
                pickle.dump(_with_arrays_aside(request, arrays), self.process.stdin, protocol=5)
                self.process.stdin.writelines(array.data for array in arrays)
                self.process.stdin.flush()
            return pickle.load(self.process.stdout)
        except (EOFError, OSError, pickle.UnpicklingError):
            self.log.seek(logged)
            with suppress(subprocess.TimeoutExpired):
                self.process.wait(5)
            said = " ".join(self.log.read().decode(errors="replace").split())[-500:]
            self.close()
            if expired.is_set():
                raise RTimeoutError(f"R was stopped after the time limit of {timeout:g} s.") from None
            raise RError(
                f"The R process ended with status {self.process.returncode}. {said}".strip()
            ) from None
        except BaseException:
            # After Ctrl-C, this call's reply would be taken for the next one's.
            self.kill()
            self.close()
            raise
        finally:
            timer.cancel()

    def kill(self) -> None:
        if self.process.poll() is not None:
            return
        if sys.platform == "win32":
            self.process.kill()
        else:
            with suppress(ProcessLookupError):
                os.killpg(self.process.pid, signal.SIGKILL)  # With whatever R has forked.

    def close(self) -> None:
        for stream in (self.process.stdin, self.process.stdout, self.log):
            with suppress(OSError):
                stream.close()
        with suppress(subprocess.TimeoutExpired):
            self.process.wait(2)
        self.kill()
        self.process.wait()


_worker: _Worker | None = None
_lock = threading.RLock()
_last_seconds = float("nan")
_inherited: list[_Worker] = []


def _running() -> _Worker:
    global _worker
    with _lock:
        if _worker is None or _worker.process.poll() is not None:
            stop()
            _worker = _Worker()
        return _worker


def _leave_worker_to_parent() -> None:
    global _worker, _lock
    _lock = threading.RLock()
    if _worker is not None:
        # Closing the raw ends flushes nothing into the parent's pipe.
        _worker.process.stdin.raw.close()
        _worker.process.stdout.raw.close()
        _inherited.append(_worker)
    _worker = None


def call(
    function: str,
    arguments: dict[str, Any] | None = None,
    *,
    packages: Sequence[str] = (),
    model: Model | None = None,
    seed: int = 0,
    threads: int = 1,
    timeout: float | None = None,
) -> Reply:
    """Run an R function by name. Arguments cross as data, never as code."""
    global _last_seconds
    with _lock:
        worker = _running()
        request = {
            "name": function,
            "arguments": arguments or {},
            "packages": list(packages),
            "uses_model": model is not None,
            "model": model.serialized if model and model.key != worker.held else None,
            "seed": seed,
            "threads": threads,
        }
        worker.held = None
        reply = worker.exchange(request, timeout)
        if missing := reply.get("missing"):
            command = r_install_command(*missing)
            raise RMissingError(f"The R package {', '.join(missing)} is not installed. Run: {command}")
        if "error" in reply:
            raise RError(f"R said: {reply['error'][0].strip()}")
        model = Model(reply["model"]) if reply["model"] else model
        worker.held = model.key if model else None
        _last_seconds = float(reply["seconds"][0])
        return Reply(reply["value"], model, reply["warnings"])


def last_seconds() -> float:
    """How long R itself worked on the last call, for timing a model fairly.

    Returns
    -------
    float
        Seconds, without conversion, transfer or the loading of packages. NaN before the first call.

    Examples
    --------
    >>> import rbridge
    >>> _ = rbridge.PoissonGLM().fit([[1.0], [2.0], [3.0]], [1, 3, 4])
    >>> rbridge.last_seconds() > 0
    True
    """
    return _last_seconds


def worker_pid() -> int:
    """The id of R's process, for watching its memory. This starts R if it is not running.

    Returns
    -------
    int
        The process id.

    Examples
    --------
    >>> import os, rbridge
    >>> rbridge.worker_pid() != os.getpid()
    True
    """
    return int(_running().process.pid)


def versions(*packages: str) -> dict[str, str | None]:
    """The versions of R and of its packages.

    Parameters
    ----------
    *packages : str
        The packages' names.

    Returns
    -------
    dict
        The version of "R" and of each package, or None for one that is not installed.

    Examples
    --------
    >>> import rbridge
    >>> list(rbridge.versions("stats"))
    ['R', 'stats']
    """
    found = call("package_versions", {"packages": list(packages)}).value
    return {name: version or None for name, version in zip(("R", *packages), found, strict=True)}


@cache
def is_installed(package: str) -> bool:
    return versions(package)[package] is not None


def stop() -> None:
    """End R's process and free its memory. Fitted estimators stay usable.

    Examples
    --------
    >>> import rbridge
    >>> rbridge.stop()
    """
    global _worker
    if _worker is not None:
        _worker.close()
    _worker = None


atexit.register(stop)
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_leave_worker_to_parent)
