"""The errors and warnings that users see. Their messages count rows from 1."""

import re
from collections.abc import Collection
from difflib import get_close_matches
from importlib import import_module
from numbers import Integral
from pathlib import Path
from types import ModuleType

from qstat.wording import literal, option_name, own_install_command


class QstatError(Exception):
    """A failure whose message is written for the user: the command line prints it with no traceback."""


class InputError(QstatError, ValueError):
    """A table, file or option that cannot be used. The message names the column, row or cause.

    Examples
    --------
    >>> import qstat
    >>> try:
    ...     qstat.datasets.clinic(n_rows=0)
    ... except qstat.InputError as error:
    ...     print(error)
    n_rows must be a whole number of at least 1, not 0.
    """


class MissingExtraError(QstatError, ImportError):
    """An optional library is not installed."""


class QstatWarning(UserWarning):
    """The result is usable, but holds something that the user should know.

    Examples
    --------
    In a job that nobody watches, stop at the first one:

    >>> import warnings
    >>> import qstat
    >>> with warnings.catch_warnings(action="error", category=qstat.QstatWarning):
    ...     rows = qstat.dpp.greedy([[1, 0], [0, 1]])
    """


def install_command(extra: str) -> str:
    """Someone who installed a wheel or a git URL has no clone, so the command names the extra's libraries."""
    from importlib.metadata import distributions

    if command := own_install_command(extra):
        return command
    installed = next(iter(distributions(name="qstatkit", path=[str(Path(__file__).parents[1])])), None)
    if installed is None:
        return f'pip install ".[{extra}]"  # in your clone of qstat'
    needs = (re.fullmatch(rf"(.*?)(?:;| and) extra == .{extra}.", need) for need in installed.requires or ())
    return "pip install " + " ".join(f'"{need[1]}"' for need in needs if need)


def require(module: str, extra: str) -> ModuleType:
    """Import an optional library, or say how to install it."""
    try:
        return import_module(module)
    except ImportError as error:
        raise MissingExtraError(
            f"This needs {module}, which did not load ({error}). Run: {install_command(extra)}"
        ) from error


def unknown(kind: str, value: object, known: Collection[object]) -> InputError:
    """The error for a name that is not among `known`, with the nearest name or the whole list."""
    names = [str(name) for name in known]
    near = get_close_matches(str(value), names, n=1)
    shown = ", ".join(map(repr, names[:20])) + (", …" if len(names) > 20 else "")
    hint = f"Did you mean {near[0]!r}?" if near else f"Choose from: {shown}."
    return InputError(f"Unknown {kind} {value!r}. {hint}")


def check_count(name: str, value: object, least: int = 1) -> int:
    if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < least:
        raise InputError(
            f"{option_name(name)} must be a whole number of at least {least}, not {literal(value)}."
        )
    return int(value)
