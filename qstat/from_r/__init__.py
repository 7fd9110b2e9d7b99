"""What the R package calls. Only plain values cross over, so no R object ever holds a pointer into Python."""

import warnings
from importlib import import_module
from typing import Any

from qstat.errors import QstatError
from qstat.imputation.options import DECLARATIONS
from qstat.wording import Dialect, speaking

_PYTHON_NAMES = {"size": "n_samples", "weights": "sample_weight"}
_PYTHON_NAMES |= {declared.r_name: name for name, declared in DECLARATIONS.items() if declared.r_name}
_FUNCTIONS = {"impute": "dpp_impute()", "multiple_impute": "dpp_mice()", "expand_visits": "expand_visits()"}
_CONSTANTS = {"None": "NULL", "True": "TRUE", "False": "FALSE", "nan": "NA"}


def _listed(vector: Any) -> Any:
    """reticulate turns a vector of one value into the value."""
    return [vector] if isinstance(vector, str | int) else vector


def _dialect(needs: dict[str, Any], rows: Any) -> Dialect:
    # The R package has no clone to install from, so its commands name the libraries.
    libraries = {extra: " ".join(f'"{need}"' for need in _listed(listed)) for extra, listed in needs.items()}
    return Dialect(
        options={python: r for r, python in _PYTHON_NAMES.items()},
        functions=_FUNCTIONS,
        constants=_CONSTANTS,
        equals=" = ",
        rows=_listed(rows),
        column_codes=lambda option, column, codes: f"{option} = list({column!r} = c({repr(codes)[1:-1]}))",
        column_rule=_rule_argument,
        installs={extra: f"pip install {names}" for extra, names in libraries.items()},
    )


def _rule_argument(option: str, column: object, value: Any) -> str:
    def formula(part: Any) -> str:
        if isinstance(part, str):
            return f"~ {part.replace('**', '^')}"
        return "NA" if part is None else _CONSTANTS.get(repr(part), repr(part))

    if isinstance(value, tuple):
        spelled = f"list({formula(value[0])}, {formula(value[1]) if option == 'bounds' else repr(value[1])})"
    else:
        spelled = formula(value)
    return f"{option} = list({column!r} = {spelled})"


def call(
    name: str, arguments: dict[str, Any], needs: dict[str, Any] | None = None, rows: Any = None
) -> dict[str, Any]:
    """Run a function such as "imputing.impute". The reply has its `warnings`, and its `value` or `error`.

    Messages use R's names for options, the libraries that each extra `needs`, and the labels of `rows`.
    """
    module, function = name.split(".")
    if isinstance(options := dict(arguments).get("options"), dict):
        arguments = arguments | {"options": {_PYTHON_NAMES.get(r, r): value for r, value in options.items()}}
    reply: dict[str, Any] = {}
    with (
        speaking(_dialect(needs or {}, rows)),
        warnings.catch_warnings(record=True) as caught,
    ):
        warnings.simplefilter("ignore")
        warnings.simplefilter("always", UserWarning)
        try:
            reply["value"] = getattr(import_module(f"{__name__}.{module}"), function)(**dict(arguments))
        except (QstatError, OSError) as error:
            reply["error"] = str(error)
        except Exception as error:
            reply["error"] = f"{type(error).__name__}: {error}"
    return reply | {"warnings": list(dict.fromkeys(str(warning.message) for warning in caught))}
