"""Where compiled kernels are kept: in one folder for each user, under a digest of their sources.

Numba's own cache looks at the caller's file alone, so it keeps running a callee that has since changed.
Here a module's folder is named after its source and every qstat source that it imports, however indirectly.
Copies of the package therefore share what they have in common, and nothing else.
"""

import atexit
import os
import re
import shutil
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import cache
from hashlib import sha256
from pathlib import Path
from threading import RLock
from typing import IO, Any, Self

import llvmlite
import numba
import numpy as np
from numba.core import event

_PACKAGE = Path(__file__).parent
# These hold nothing that is compiled, and lead to much else.
_NOT_COMPILED = {
    _PACKAGE / name for name in ("__init__.py", "errors.py", "kernels.py", "stopping.py", "wording.py")
}
# Parsing the sources would add a tenth of a second to every start. A test holds this to Python's parser.
_IMPORT = re.compile(r"^ *(?:from (qstat[\w.]*) import (\([^)]*\)|.*)|import (qstat[\w.]*))", re.MULTILINE)
_NUMBA_SETTINGS = ("OPT", "BOUNDSCHECK", "DEBUGINFO_DEFAULT", "LOOP_VECTORIZE", "SLP_VECTORIZE")
_KEPT_SECONDS = 60 * 24 * 3600
_ROOM_BYTES = 100 << 20

# Each source as it was first seen, since a file may be upgraded while its old code is still loaded.
_sources: dict[Path, str] = {}
_config: Any = numba.config  # Its names are made at run time.
_configuring = RLock()


def cache_folder() -> Path:
    """The folder of all compiled kernels. It need not exist."""
    home = _config.CACHE_DIR or os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")  # noqa: PTH111
    return Path(home, "qstat", "kernels")


def _file_of(module: str) -> Path | None:
    stem = _PACKAGE.parent.joinpath(*module.split("."))
    return next((path for path in (stem / "__init__.py", stem.with_suffix(".py")) if path.is_file()), None)


@cache
def imported_files(source: str) -> frozenset[Path]:
    """The files of the package from which `source` takes names."""
    files = set()
    for package, names, module in _IMPORT.findall(source):
        files.add(_file_of(module))
        files |= {_file_of(f"{package}.{name}") or _file_of(package) for name in re.findall(r"\w+", names)}
    return frozenset(file for file in files - _NOT_COMPILED if file)


def _digest(file: Path, options: str) -> str:
    _sources[file] = file.read_text("utf-8")
    reached, waiting = {file}, [file]
    while waiting:
        for imported in imported_files(_sources[waiting.pop()]) - reached:
            if imported not in _sources:
                _sources[imported] = imported.read_text("utf-8")
            reached.add(imported)
            waiting.append(imported)
    tools = (sys.version_info[:2], numba.__version__, llvmlite.__version__, np.__version__)
    settings = [getattr(_config, name) for name in _NUMBA_SETTINGS]
    texts = [repr((tools, settings, options)), *(_sources[path] for path in sorted(reached))]
    return sha256("\0".join(texts).encode()).hexdigest()[:24]


def _remove_unused(root: Path) -> None:
    for folder in root.iterdir():
        with suppress(OSError):  # Another process may be at it too.
            if folder.stat().st_mtime < time.time() - _KEPT_SECONDS:
                shutil.rmtree(folder)


@cache
def _writable(folder: Path) -> Path | None:
    """`folder`, or a private copy if it is read-only, as in an image. Numba fails where it cannot write."""
    with suppress(OSError):
        if not str(folder).startswith("~"):  # A user may have no home at all.
            is_new = not folder.exists()
            folder.parent.mkdir(mode=0o777 if _config.CACHE_DIR else 0o700, parents=True, exist_ok=True)
            folder.mkdir(exist_ok=True)
            tempfile.TemporaryFile(dir=folder).close()
            os.utime(folder)
            if is_new:
                _remove_unused(folder.parent)
            if shutil.disk_usage(folder).free > _ROOM_BYTES:
                return folder
    with suppress(OSError):
        if files := list(folder.glob("*.nb[ic]")):
            copy = Path(tempfile.mkdtemp(prefix="qstat-kernels-"))
            atexit.register(shutil.rmtree, copy, ignore_errors=True)
            for file in files:
                shutil.copyfile(file, copy / file.name)
            return copy
    return None


def can_keep_kernels() -> bool:
    """Whether other processes will find what this one compiles."""
    probe = cache_folder() / "probe"
    return _writable(probe) == probe


class _SaveLock(event.Listener):
    """Numba's saving is not safe between processes: two signatures of a kernel can be given one file.

    The lock is taken as a save begins, and dropped with Numba's compiler lock, which encloses the save.
    """

    held: IO[bytes] | None = None

    def take(self, folder: Path) -> None:
        self.on_end(None)
        if sys.platform != "win32":
            import fcntl

            with suppress(OSError):  # Some network drives have no locks.
                self.held = (folder / "lock").open("ab")
                fcntl.lockf(self.held, fcntl.LOCK_EX)

    def on_start(self, started: Any) -> None:
        """Numba requires both halves of a listener."""

    def on_end(self, ended: Any) -> None:
        held, self.held = self.held, None
        if held:
            held.close()


_SAVE_LOCK = _SaveLock()
event.register("numba:compiler_lock", _SAVE_LOCK)


class Locator:
    """Tells Numba where a kernel is cached, through its CACHE_LOCATOR_CLASSES setting."""

    chosen: Path

    def __init__(self, function: Callable[..., Any], file: str) -> None:
        self._folder, self._line = self.chosen, function.__code__.co_firstlineno
        self._py_file = file  # Numba names it when it warns that a kernel cannot be cached.

    @classmethod
    def from_function(cls, function: Callable[..., Any], file: str) -> Self:
        return cls(function, file)

    def ensure_cache_path(self) -> None:
        self._folder.mkdir(parents=True, exist_ok=True)
        _SAVE_LOCK.take(self._folder)

    def get_cache_path(self) -> str:
        return str(self._folder)

    def get_source_stamp(self) -> str:
        return "in the folder's name"

    def get_disambiguator(self) -> str:
        return str(self._line)


@contextmanager
def caching(function: Callable[..., Any], options: str) -> Iterator[bool]:
    """Yield whether `function` can be cached. If so, Numba caches it here when it is decorated in the block."""
    with _configuring:
        file = Path(function.__code__.co_filename)
        name = f"{function.__module__}-{_digest(file, options)}" if file.is_file() else None
        folder = _writable(cache_folder() / name) if name else None
        if folder is None:
            yield False
            return
        # Other libraries' kernels stay where their users expect them.
        before = _config.CACHE_LOCATOR_CLASSES
        Locator.chosen, _config.CACHE_LOCATOR_CLASSES = folder, f"{__name__}.Locator"
        try:
            yield True
        finally:
            _config.CACHE_LOCATOR_CLASSES = before
