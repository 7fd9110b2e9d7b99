"""The saved-model format: a zip of one JSON document and plain .npy arrays. Loading runs no stored code."""

import io
import json
import os
import zipfile
import zlib
from collections.abc import Callable
from contextlib import nullcontext
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

from qstat import __version__
from qstat.atomic import atomic_path
from qstat.errors import InputError

Model = TypeVar("Model")

File = str | os.PathLike[str] | io.BytesIO

FORMAT_VERSION = 2
_DOCUMENT = "model.json"
_ARRAY = "$array"
_DAMAGE = (
    *(zipfile.BadZipFile, zlib.error, EOFError),
    *(AttributeError, LookupError, TypeError, ValueError, NotImplementedError, OverflowError),
    *(MemoryError, RecursionError),  # An array may claim any size, and a document any depth.
)


def save(path: File, kind: str, state: dict[str, Any]) -> None:
    """Write `state`, a nest of JSON values and numeric arrays. Equal states give equal bytes."""
    target: Any = nullcontext(path) if isinstance(path, io.BytesIO) else atomic_path(path)
    with target as draft, zipfile.ZipFile(draft, "w") as archive:

        def write(name: str, content: bytes) -> None:
            # A fixed date keeps the bytes equal. Harder compression takes longer than the fit did.
            archive.writestr(zipfile.ZipInfo(name), content, zipfile.ZIP_DEFLATED, compresslevel=1)

        def store(value: Any) -> Any:
            if isinstance(value, np.generic):
                return value.item()
            if not isinstance(value, np.ndarray):
                raise InputError(f"Cannot save {value!r}: the format holds text, numbers and arrays.")
            name = f"arrays/{len(archive.filelist)}.npy"
            np.save(buffer := io.BytesIO(), value, allow_pickle=False)
            write(name, buffer.getvalue())
            return {_ARRAY: name}

        header = {"format": "qstat", "version": FORMAT_VERSION, "written_by": __version__, "kind": kind}
        write(_DOCUMENT, json.dumps({**header, "state": state}, default=store).encode())


def load_with(path: File, restore: Callable[[str, dict[str, Any]], Model]) -> Model:
    """Give `restore` the file's kind and state. Whatever does not fit is reported as damage."""
    if not isinstance(path, io.BytesIO) and not Path(path).is_file():
        raise InputError(f"There is no model file at {path}.")
    try:
        return restore(*_read(path))
    except InputError:
        raise
    except _DAMAGE as error:
        raise InputError(f"{path} is damaged, or is not a qstat model ({error}).") from error


def _read(path: File) -> tuple[str, dict[str, Any]]:
    with zipfile.ZipFile(path) as archive:
        document = archive.read(_DOCUMENT)
        header = json.loads(document)
        if header["version"] > FORMAT_VERSION:
            raise InputError(
                f"{path} has format version {header['version']}, and this qstat reads up to version "
                f"{FORMAT_VERSION}. Upgrade qstat to open it."
            )

        def fetch(node: dict[str, Any]) -> Any:
            if node.keys() != {_ARRAY}:
                return node
            with archive.open(node[_ARRAY]) as entry:
                return np.load(entry, allow_pickle=False)

        return header["kind"], json.loads(document, object_hook=fetch)["state"]
