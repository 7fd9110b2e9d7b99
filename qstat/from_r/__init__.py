"""What the R package calls. Only plain values cross over, so no R object ever holds a pointer into Python."""

import warnings
from importlib import import_module
from typing import Any

from qstat.errors import QstatError


def call(name: str, arguments: dict[str, Any]) -> dict[str, Any]:
    """Run a function such as "imputing.impute". The reply has its `warnings`, and its `value` or `error`."""
    module, function = name.split(".")
    reply: dict[str, Any] = {}
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("ignore")
        warnings.simplefilter("always", UserWarning)
        try:
            reply["value"] = getattr(import_module(f"{__name__}.{module}"), function)(**arguments)
        except (QstatError, OSError) as error:
            reply["error"] = str(error)
        except Exception as error:
            reply["error"] = f"{type(error).__name__}: {error}"
    return reply | {"warnings": list(dict.fromkeys(str(warning.message) for warning in caught))}
