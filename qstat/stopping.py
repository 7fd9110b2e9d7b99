"""Getting Ctrl-C to where it can stop a job cleanly: out of Numba's compiler, and into a pool's threads."""

import ctypes
import signal
from threading import Event, current_thread, local, main_thread
from typing import Any

from numba.core import event

_SIGNALS = [getattr(signal, name) for name in ("SIGINT", "SIGTERM", "SIGHUP") if hasattr(signal, name)]
# R puts a C handler in front of Python's, which `signal.signal` would drop.
_c_handler = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.c_int)(("PyOS_getsig", ctypes.pythonapi))
_set_c_handler = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.c_int, ctypes.c_void_p)(
    ("PyOS_setsig", ctypes.pythonapi)
)

_worker = local()


class Cancelled(BaseException):
    """Ends a thread's task once its job has ended. Like KeyboardInterrupt, it is no error to recover from."""


def work_until(job_ended: Event) -> None:
    """Tie the calling thread to a job."""
    _worker.job_ended = job_ended


def stop_if_cancelled() -> None:
    """Ctrl-C reaches only the main thread. A long task in another one calls this between its steps."""
    if (ended := getattr(_worker, "job_ended", None)) and ended.is_set():
        raise Cancelled


class _HeldSignals(event.Listener):
    """Holds signals back while the main thread compiles or loads a kernel.

    Raised inside LLVM's callbacks, an interrupt is lost or becomes another error, and can leave a lock held.
    """

    def __init__(self) -> None:
        self.depth = 0
        self.handlers: dict[int, tuple[Any, int]] = {}
        self.heard: list[int] = []

    def hold(self) -> None:
        for number in _SIGNALS:
            if number not in self.handlers and callable(handler := signal.getsignal(number)):
                saved = handler, _c_handler(number)
                signal.signal(number, lambda heard, _: self.heard.append(heard))
                self.handlers[number] = saved

    def release(self) -> None:
        while self.handlers:
            number, (handler, c_handler) = self.handlers.popitem()
            signal.signal(number, handler)
            _set_c_handler(number, c_handler)
        heard, self.heard = self.heard, []
        for number in dict.fromkeys(heard):
            signal.raise_signal(number)

    def on_start(self, started: Any) -> None:
        if current_thread() is main_thread():
            if self.depth == 0:
                self.hold()
            self.depth += 1

    def on_end(self, ended: Any) -> None:
        if current_thread() is main_thread():
            self.depth = max(0, self.depth - 1)
            if self.depth == 0:
                self.release()


class _BetweenPasses(event.Listener):
    """Between two of the compiler's passes it is safe to stop."""

    def on_start(self, started: Any) -> None:
        stop_if_cancelled()
        if _HELD.heard and current_thread() is main_thread():
            _HELD.release()
            _HELD.hold()

    def on_end(self, ended: Any) -> None:
        """Numba requires both halves of a listener."""


_HELD = _HeldSignals()
event.register("numba:compiler_lock", _HELD)
event.register("numba:run_pass", _BetweenPasses())
