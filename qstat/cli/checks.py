"""What every command refuses before it starts any work."""

import argparse
import os
from collections.abc import Iterable
from pathlib import Path

from qstat.atomic import check_writable
from qstat.errors import InputError

Name = str | os.PathLike[str] | None


def check_outputs(inputs: Iterable[Name], outputs: Iterable[Name], *, folders: bool = False) -> None:
    """No output may be an input or another output, under any name."""
    taken = [Path(path).resolve() for path in inputs if path]
    for path in filter(None, outputs):
        target = Path(path).resolve()
        if target in taken or (target.exists() and any(p.exists() and target.samefile(p) for p in taken)):
            raise InputError(f"{path} is already an input or output of this command. Choose another name.")
        if not (folders and target.is_dir()):
            check_writable(path)
        taken.append(target)


def refuse_beside_model(options: argparse.Namespace, fitting: Iterable[str]) -> None:
    for name in fitting if options.model else ():
        if getattr(options, name) is not None:
            raise InputError(
                f"--model is a finished fit, so it cannot be used with --{name.replace('_', '-')}."
            )
