"""Running this checkout from outside Python: as the command, and as the R package."""

import os
import shutil
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

ROOT = Path(__file__).parent.parent


def run(*command: object, folder: Path | None = None, **variables: str) -> str:
    """The output of a program, which is looked for beside this Python first."""
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    environment = os.environ | {"PATH": path, "RETICULATE_PYTHON": sys.executable} | variables
    done = subprocess.run(
        list(map(str, command)), cwd=folder, env=environment, capture_output=True, text=True
    )
    if done.returncode:
        raise RuntimeError(done.stderr)
    return done.stdout


@contextmanager
def r_libraries() -> Iterator[str]:
    """An R_LIBS with the R package, whose Python half is the checkout, with its compiled kernels."""
    with TemporaryDirectory() as folder:
        source, library = Path(folder, "source"), Path(folder, "library")
        shutil.copytree(ROOT / "R", source / "R")
        for name in ("DESCRIPTION", "NAMESPACE"):
            shutil.copy(ROOT / name, source)
        library.mkdir()
        run("R", "CMD", "INSTALL", "-l", library, source)
        (library / "qstat" / "python").symlink_to(ROOT)
        yield os.pathsep.join([str(library), os.environ.get("R_LIBS", "")])
