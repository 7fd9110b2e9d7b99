"""A first imputation compiles on all the cores that it was given.

Numba compiles one kernel at a time in a process, and learns a kernel's types only when it is called. So
`first_run.json` lists the kernels of a default imputation in their order, with their types. While the job works
forwards through them, spare processes work backwards, and leave what they compile in the cache. The job never
waits for them: if they fail, or the list is out of date, it only takes its usual time.

After changing a kernel's name or arguments, run: python -m benchmarks.compiling --record
"""

import atexit
import json
import os
import subprocess
import sys
from contextlib import suppress
from importlib import import_module
from pathlib import Path
from threading import Thread
from typing import Any

import numba
import numpy as np
from numba import types

PLAN = Path(__file__).with_suffix(".json")
_MOST_HELPERS = 3  # Each takes its own memory, and more would wait on the longest kernel.


def _named(path: str) -> Any:
    module, _, name = path.rpartition(".")
    return getattr(import_module(module), name)


def spelt(kind: Any) -> Any:
    """A Numba type as JSON."""
    if isinstance(kind, types.Array):
        return [str(kind.dtype), kind.ndim, kind.layout, not kind.mutable]
    if isinstance(kind, types.Tuple | types.UniTuple | types.NamedTuple | types.NamedUniTuple):
        owner = getattr(kind, "instance_class", tuple)
        return {f"{owner.__module__}.{owner.__name__}": [spelt(part) for part in kind.types]}
    return str(kind)


def type_of(spelling: Any) -> Any:
    if isinstance(spelling, list):
        dtype, ndim, layout, readonly = spelling
        return types.Array(type_of(dtype), ndim, layout, readonly=readonly)
    if isinstance(spelling, dict):
        ((owner, parts),) = spelling.items()
        return types.BaseTuple.from_types([type_of(part) for part in parts], _named(owner))
    return types.none if spelling == "none" else numba.from_dtype(np.dtype(spelling))


def planned(entry: list[Any]) -> tuple[Any, tuple[Any, ...]]:
    """The kernel and the argument types of one entry of the plan."""
    name, *arguments = entry
    return _named(name), tuple(map(type_of, arguments))


def start_helpers(threads: int) -> None:
    from joblib import cpu_count  # Unlike Python's own, it knows a container's share of the cores.

    count = min(threads - 1, cpu_count() - 1, _MOST_HELPERS)
    if getattr(sys, "frozen", False) or not Path(sys.executable or "").name.lower().startswith("python"):
        return  # A program that embeds Python would start itself again.
    environment = os.environ | {
        "PYTHONPATH": os.pathsep.join([str(PLAN.parents[1]), *filter(None, sys.path)])
    }
    for share in range(count):
        command = [sys.executable, "-P", "-m", __name__, str(share), str(count)]
        with suppress(OSError):
            quiet = subprocess.DEVNULL
            helper = subprocess.Popen(command, env=environment, stdin=quiet, stdout=quiet, stderr=quiet)
            Thread(target=helper.wait, daemon=True).start()
            atexit.register(helper.terminate)


def _compile_share(share: int, count: int) -> None:
    for entry in json.loads(PLAN.read_text("utf-8"))[::-1][share::count]:
        with suppress(Exception):  # An entry that is out of date must not hold up the rest.
            kernel, signature = planned(entry)
            kernel.compile(signature)


if __name__ == "__main__":
    _compile_share(*map(int, sys.argv[1:]))
