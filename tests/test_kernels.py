import ast
import pickle
import signal
import sys
import time
from pathlib import Path
from threading import Event, current_thread, main_thread

import numba
import numpy as np
import pytest
from numba.core import event

import qstat
from qstat import compiling, stopping
from qstat.kernels import Threads, kernel, threads
from qstat.progress import progress_bar
from qstat.stopping import Cancelled


@kernel
def two_arrays(steps: int) -> tuple[np.ndarray, np.ndarray]:
    total = 0.0
    for step in range(steps):
        total += np.sin(step)
    return np.full(1, total), np.ones(2)


@kernel
def second_array(steps: int) -> np.ndarray:
    return two_arrays(steps)[1]


def test_a_kernel_of_several_arrays_is_called_and_pickled_like_any_other():
    assert second_array(3).tolist() == two_arrays.py_func(3)[1].tolist() == [1, 1]
    assert pickle.loads(pickle.dumps(two_arrays)) is two_arrays


@pytest.mark.skipif(sys.platform == "win32", reason="needs an interval timer")
@pytest.mark.parametrize("function", [two_arrays, second_array])
def test_an_interrupt_during_a_kernel_is_a_keyboard_interrupt(function):
    function(1)
    before = signal.signal(signal.SIGVTALRM, signal.default_int_handler)
    try:
        with pytest.raises(KeyboardInterrupt):
            signal.setitimer(signal.ITIMER_VIRTUAL, 0.005)
            while True:
                function(10**6)
    finally:
        signal.signal(signal.SIGVTALRM, before)


def test_an_interrupt_in_llvm_waits_until_it_is_safe_and_the_next_call_works():
    survived = []

    class Interrupter(event.Listener):
        def on_start(self, started):
            if not survived and stopping._HELD.depth:
                signal.raise_signal(signal.SIGINT)
                survived.append(True)

        def on_end(self, ended):
            pass

    fresh = numba.njit(lambda x: x + 1)
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        with pytest.raises(KeyboardInterrupt), event.install_listener("numba:llvm_lock", Interrupter()):
            fresh(1)
        assert survived
        with threads(2) as pool:
            assert pool.map(fresh, [1, 2.5]) == [2, 3.5]
        assert signal.getsignal(signal.SIGINT) is signal.default_int_handler
    finally:
        signal.signal(signal.SIGINT, before)


def names_in(nodes):
    parts = [part for node in nodes if node for part in ast.walk(node)]
    return {getattr(part, "id", None) or getattr(part, "attr", None) for part in parts}


def test_no_kernel_called_from_python_returns_a_named_tuple():
    """Numba builds one by calling its class, and crashes if Ctrl-C is pending then."""
    modules = [ast.parse(path.read_text("utf-8")) for path in Path(qstat.__file__).parent.rglob("*.py")]
    statements = [statement for module in modules for statement in module.body]
    classes = [node for node in statements if isinstance(node, ast.ClassDef)]
    named_tuples = {node.name for node in classes if "NamedTuple" in names_in(node.bases)}
    decorators = {"kernel", "brief_kernel", "summing_kernel", "inlined"}
    kernels = [node for node in statements if decorators & names_in(getattr(node, "decorator_list", ()))]
    plain = [node for node in statements if node not in kernels]
    calls = [part for node in plain for part in ast.walk(node) if isinstance(part, ast.Call)]
    # A kernel may also be handed to `partial` or to a pool.
    called = {getattr(part, "id", None) for call in calls for part in call.args} | names_in(
        c.func for c in calls
    )
    assert len(kernels) > 20
    unsafe = {k.name for k in kernels if k.name in called and named_tuples & names_in([k.returns])}
    assert not unsafe


def test_an_interrupt_stops_the_long_task_of_another_thread():
    started, stops = Event(), []

    def task(_):
        if current_thread() is main_thread():
            started.wait()
            raise KeyboardInterrupt
        started.set()
        try:
            Threads().map(time.sleep, [0.01] * 3000)
        except Cancelled as stop:
            stops.append(stop)

    with pytest.raises(KeyboardInterrupt), threads(2) as pool:
        pool.map(task, range(2))
    assert len(stops) == 1
    with threads(2) as pool:
        assert pool.map(abs, [-1, -2, -3]) == [1, 2, 3]


@pytest.mark.parametrize(
    ("size", "count", "most"), [(0, 2, 5), (3, 2, 1), (100, 1, 7), (101, 3, 10), (9, 2, 99)]
)
def test_slices_cover_the_work_and_stay_short(size, count, most):
    slices = Threads(count).over_ranges(range, size, most=most)
    assert [item for part in slices for item in part] == list(range(size))
    assert max(map(len, slices)) <= most


def test_the_progress_bar_does_not_count_compiling(monkeypatch):
    now, details = [time.monotonic()], {"dispatcher": second_array}
    monkeypatch.setattr(compiling, "time", type("time", (), {"monotonic": lambda: now[0]}))
    with progress_bar(10, "Fitting") as bar:
        started = bar.start_t
        with event.trigger_event("numba:compile", details):
            now[0] += 20
            with event.trigger_event("numba:compile", details):
                now[0] += 10
        bar.update()
        assert bar.start_t - started == pytest.approx(30)
