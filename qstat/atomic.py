"""Files that appear whole or not at all, and that leave no draft behind."""

import os
import secrets
import shutil
import signal
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from qstat.errors import InputError

_STOPS = (signal.SIGTERM,) if sys.platform == "win32" else (signal.SIGTERM, signal.SIGHUP)


class _Terminated(BaseException):
    """Unwinds the stack, as KeyboardInterrupt does."""


@contextmanager
def tidy_termination() -> Iterator[None]:
    """Let the block clean up before `kill`, a scheduler's time limit or a closed terminal ends the process.

    Signals that the program handles or ignores stay as they are. Only the main thread can catch one.
    """
    received: list[int] = []

    def unwind(number: int, _: object) -> None:
        received.append(number)
        if len(received) == 1:  # A second signal must not cut the cleaning short.
            raise _Terminated

    is_main = threading.current_thread() is threading.main_thread()
    caught = [number for number in _STOPS if is_main and signal.getsignal(number) == signal.SIG_DFL]
    try:
        for number in caught:
            signal.signal(number, unwind)
        yield
    finally:
        for number in caught:
            signal.signal(number, signal.SIG_DFL)
        if received:
            signal.raise_signal(received[0])
            raise SystemExit(128 + received[0])  # A container's first process outlives its own signal.


def check_writable(path: str | os.PathLike[str]) -> Path:
    target = Path(path).resolve()
    if not target.parent.is_dir():
        raise InputError(f"Cannot write {path}: the folder {target.parent} does not exist.")
    if target.exists() and not target.is_file():
        raise InputError(f"Cannot write {path}: it exists and is not a regular file.")
    # Replacing a file needs no right to write to it, and root has every right.
    if target.exists() and not (os.access(target, os.W_OK) and target.stat().st_mode & 0o222):
        raise InputError(f"Cannot write {path}: it is read-only. Choose another name.")
    return target


@contextmanager
def draft_of(target: Path) -> Iterator[Path]:
    """Yield a path of `target`'s name in a new folder beside it, which is removed when the block ends."""
    folder = target.with_name(f".qstat-{secrets.token_hex(8)}")
    # On Windows, what is made in a private folder stays private after it is moved out.
    inherits = sys.platform == "win32" and not target.exists()
    with tidy_termination():
        try:
            folder.mkdir(0o777 if inherits else 0o700)
            yield folder / target.name
        finally:
            try:
                shutil.rmtree(folder, ignore_errors=True)
            finally:  # A signal, or a worker that was still writing, may have got in the way.
                shutil.rmtree(folder, ignore_errors=True)


@contextmanager
def atomic_path(path: str | os.PathLike[str]) -> Iterator[Path]:
    """Yield a path of the same name, which replaces `path` if the block ends without error."""
    target = check_writable(path)
    with draft_of(target) as draft:
        yield draft
        if target.exists():
            _replace_keeping_rights(draft, target)
        else:
            draft.replace(target)


def _replace_keeping_rights(draft: Path, target: Path) -> None:
    """A file that its owner locked down, or shared with one group, stays so."""
    if sys.platform == "win32":
        import ctypes

        if not ctypes.windll.kernel32.ReplaceFileW(str(target), str(draft), None, 0, None, None):
            raise ctypes.WinError()
    else:
        shutil.copystat(target, draft)  # On Linux this brings the access list too.
        os.utime(draft)
        if draft.stat().st_gid != target.stat().st_gid:
            try:
                os.chown(draft, -1, target.stat().st_gid)
            except OSError:  # What one group was allowed must not pass to another.
                draft.chmod(draft.stat().st_mode & ~0o070)
        draft.replace(target)
