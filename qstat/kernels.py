"""How kernels are compiled and run: cached on disk, free of the GIL, on a thread pool.

Numba's own `parallel=True` is not used, because it aborts in a forked R session.
"""

import json
import math
import os
import sys
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import cached_property, update_wrapper
from itertools import pairwise
from threading import Event, Lock
from typing import Any, TypeVar, cast

import numba
from numba.extending import typeof_impl
from threadpoolctl import ThreadpoolController

from qstat.compiling import compiling_on
from qstat.errors import check_count
from qstat.kernel_cache import caching
from qstat.stopping import stop_if_cancelled, work_until

Function = TypeVar("Function", bound=Callable[..., Any])
Item = TypeVar("Item")
Result = TypeVar("Result")

_OPTIONS: dict[str, dict[str, Any]] = {
    "kernel": {"error_model": "numpy", "nogil": True},
    "brief": {"error_model": "numpy"},
    "inlined": {"error_model": "numpy", "inline": "always"},
    "summing": {"error_model": "numpy", "nogil": True, "fastmath": {"reassoc", "contract"}},
}


class _TupleKernel:
    """A kernel that returns several arrays. If Ctrl-C is pending then, Numba raises SystemError in its place."""

    def __init__(self, dispatcher: Any) -> None:
        self.dispatcher = dispatcher
        update_wrapper(self, dispatcher.py_func)

    def __call__(self, *arguments: Any, **named: Any) -> Any:
        try:
            return self.dispatcher(*arguments, **named)
        except SystemError as error:
            cause: BaseException = error
            while isinstance(cause, SystemError) and cause.__cause__:
                cause = cause.__cause__
            raise cause from None

    def __getattr__(self, name: str) -> Any:
        return getattr(self.dispatcher, name)

    def __reduce__(self) -> str:
        return str(self.dispatcher.__qualname__)


# Other kernels call the dispatcher itself.
typeof_impl.register(_TupleKernel)(lambda wrapped, _: numba.typeof(wrapped.dispatcher))


def _cached(function: Function, kind: str) -> Function:
    # A callee's options shape its callers too, so all of them are in every key.
    with caching(function, json.dumps(_OPTIONS, default=sorted)) as possible:
        dispatcher = numba.njit(cache=possible, **_OPTIONS[kind])(function)
    returns_tuple = "tuple[" in str(function.__annotations__.get("return"))
    return cast(Function, _TupleKernel(dispatcher) if returns_tuple else dispatcher)


def kernel(function: Function) -> Function:
    """Compile with strict floating point."""
    return _cached(function, "kernel")


def brief_kernel(function: Function) -> Function:
    """Compile a kernel that keeps the GIL, since getting it back would take longer than the kernel does."""
    return _cached(function, "brief")


def inlined(function: Function) -> Function:
    """Compile into each calling kernel, for a helper so short-lived that passing its arrays would show."""
    return cast(Function, numba.njit(**_OPTIONS["inlined"])(function))


def summing_kernel(function: Function) -> Function:
    """Compile with leave to reorder sums, so that they vectorise. One machine still gives one result."""
    return _cached(function, "summing")


def thread_count(n_jobs: int | None) -> int:
    """None and -1 mean every core that this process may use."""
    if n_jobs is None or n_jobs == -1:
        return len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1
    return check_count("n_jobs", n_jobs)


class Threads:
    """A pool whose results keep the order of its inputs. With one thread it runs in place."""

    def __init__(self, count: int = 1, pool: ThreadPoolExecutor | None = None) -> None:
        self.count = count
        self._pool = pool

    def map(self, function: Callable[[Item], Result], items: Iterable[Item]) -> list[Result]:
        def run(item: Item) -> Result:
            stop_if_cancelled()
            return function(item)

        work = list(items)
        if self._pool is None or len(work) < 2:
            return [run(item) for item in work]
        waiting, results = deque(enumerate(work)), {}

        def take_turns() -> None:
            try:
                while True:
                    try:
                        place, item = waiting.popleft()
                    except IndexError:
                        return
                    results[place] = run(item)
            finally:
                waiting.clear()  # After an error or an interrupt, the others stop too.

        # The caller works as well. Waking it for each result would cost as much as a small task.
        helpers = [self._pool.submit(take_turns) for _ in range(min(self.count, len(work)) - 1)]
        take_turns()
        for helper in helpers:
            helper.result()
        return [results[place] for place in range(len(work))]

    def over_ranges(
        self, function: Callable[[int, int], Result], size: int, least: int = 1, most: int = sys.maxsize
    ) -> list[Result]:
        """Call `function(start, stop)` on up to one slice a thread, each of at least `least` items.

        Ctrl-C is heard only between slices, so long work takes more of them, of at most `most` items.
        """
        parts = max(1, min(self.count, size // least))
        parts = min(max(1, size), parts * math.ceil(max(1, size) / (parts * most)))
        return self.map(lambda span: function(*span), pairwise(size * i // parts for i in range(parts + 1)))


class _OneBlasThread:
    """BLAS sums depend on its thread count, so it has one while any job runs. Jobs may overlap."""

    def __init__(self) -> None:
        self._lock, self._jobs = Lock(), 0

    @cached_property
    def _libraries(self) -> ThreadpoolController:
        return ThreadpoolController()

    def __enter__(self) -> None:
        with self._lock:
            if self._jobs == 0:
                self._limit = self._libraries.limit(limits=1, user_api="blas")
            self._jobs += 1

    def __exit__(self, *_: object) -> None:
        with self._lock:
            self._jobs -= 1
            if self._jobs == 0:
                self._limit.restore_original_limits()


_ONE_BLAS_THREAD = _OneBlasThread()


@contextmanager
def threads(n_jobs: int | None) -> Iterator[Threads]:
    """A pool for one job, whose result is to be the same for any number of threads."""
    count = thread_count(n_jobs)
    with _ONE_BLAS_THREAD, compiling_on(count):
        if count == 1:
            yield Threads()
            return
        ended = Event()
        pool = ThreadPoolExecutor(count - 1, initializer=work_until, initargs=(ended,))
        try:
            yield Threads(count, pool)
        finally:
            ended.set()
            pool.shutdown(cancel_futures=True)
