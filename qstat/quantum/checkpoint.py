"""A folder of finished jobs. It holds measured bits and job numbers, in files named by a hash of the job."""

import os
import zipfile
import zlib
from pathlib import Path

import numpy as np

from qstat.arrays import Bools
from qstat.atomic import atomic_path
from qstat.errors import InputError


def default_folder() -> Path:
    return Path.home() / ".cache" / "qstat" / "jobs"


class Checkpoint:
    def __init__(self, folder: str | os.PathLike[str]) -> None:
        self.folder = Path(folder).expanduser().resolve()

    def prepare(self) -> None:
        """Fail before a job is paid for, and not after, if its result could not be kept."""
        try:
            self.folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        except OSError as error:
            raise InputError(f"Cannot keep jobs in {self.folder}: {error.strerror}.") from error
        if not os.access(self.folder, os.W_OK):
            raise InputError(f"Cannot keep jobs in {self.folder}: it is not writable.")

    def result_path(self, key: str) -> Path:
        return self.folder / f"{key}.npz"

    def load(self, key: str) -> list[Bools] | None:
        """The (circuits, shots, qubits) bits of each of the job's templates, if it has finished."""
        path = self.result_path(key)
        if not path.exists():
            return None
        try:
            with path.open("rb") as file, np.load(file, allow_pickle=False) as arrays:
                return [arrays[f"arr_{index}"] for index in range(len(arrays))]
        except (zipfile.BadZipFile, zlib.error, EOFError, KeyError, ValueError) as error:
            raise InputError(f"{path} is damaged. Delete it to have its job sent again.") from error

    def save(self, key: str, bits: list[Bools]) -> None:
        with atomic_path(self.result_path(key)) as draft:
            np.savez_compressed(draft, *bits)
        self.forget_pending(key)

    def pending(self, key: str) -> str | None:
        """The number of a job that was sent, but whose result was never collected."""
        path = self.pending_path(key)
        return path.read_text(encoding="utf-8") if path.exists() else None

    def note_pending(self, key: str, job_id: str) -> None:
        with atomic_path(self.pending_path(key)) as draft:
            draft.write_text(job_id, encoding="utf-8")

    def forget_pending(self, key: str) -> None:
        self.pending_path(key).unlink(missing_ok=True)

    def pending_path(self, key: str) -> Path:
        return self.folder / f"{key}.job"
