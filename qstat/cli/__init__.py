"""The `qstatkit` command. Each command's module imports its numerical libraries only when it runs."""

import argparse
import atexit
import gc
import io
import shlex
import sys
import warnings
from collections.abc import Sequence
from importlib import import_module
from typing import Any

from qstat import __version__
from qstat.atomic import tidy_termination
from qstat.cli import rules
from qstat.errors import QstatError
from qstat.wording import Dialect, speaking

# Each module has `add_parser(commands)`, which sets `run` to a function of the parsed arguments.
_COMMANDS = ("impute", "expand", "pool", "tipping", "qglm", "compare", "reproduce", "compile", "doctor")
_FUNCTIONS = {"expand_visits": "`qstatkit expand`"}
_FLAGS = {
    "clusters=False": "--no-clusters",
    "lookahead=False": "--no-lookahead",
    "patient_values=True": "--patient-values",
}


def _show_warning(message: Warning | str, *_: Any, **__: Any) -> None:
    print(f"qstatkit: warning: {message}", file=sys.stderr)


def _codes_flag(option: str, column: object, codes: list[object]) -> str:
    return shlex.join([f"--{option}", *(f"{column}={code}" for code in codes or [""])])


def main(arguments: Sequence[str] | None = None) -> int:
    # On Windows, redirected output has a code page, which may lack a letter of a column's name.
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    parser = argparse.ArgumentParser(prog="qstatkit", description="Impute clinical tables and fit QGLMs.")
    parser.add_argument("--version", action="version", version=f"qstatkit {__version__}")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    for name in _COMMANDS:
        import_module(f"qstat.cli.{name}").add_parser(commands)
    options = parser.parse_args(arguments)
    # Searching the loaded libraries for garbage at exit would take a tenth of a short run.
    atexit.register(gc.freeze)
    try:
        with (
            tidy_termination(),
            speaking(
                Dialect(
                    functions=_FUNCTIONS, column_codes=_codes_flag, column_rule=rules.flag, settings=_FLAGS
                )
            ),
            warnings.catch_warnings(),
        ):
            warnings.showwarning = _show_warning
            options.run(options)
    except (QstatError, OSError) as error:
        print(f"qstatkit: error: {error}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        print("qstatkit: interrupted.", file=sys.stderr)
        return 130
    return 0
