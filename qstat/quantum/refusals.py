"""What an error of IBM's service means, and how much of it can be shown."""

from typing import Any

from qstat.quantum.devices import runtime

_PASSING = (408, 429)  # Of the client errors, only these are cured by waiting.


class NoResultError(Exception):
    """A job finished, but its result does not hold the shots that were asked for."""


def _status(error: BaseException) -> int:
    """The service's HTTP status, or -1 if it gave none. Runtime wraps the error that holds it."""
    return int(getattr(error, "status_code", None) or getattr(error.__context__, "status_code", -1))


def has_ended(error: Exception) -> bool:
    """Whether the job is over, so that asking for its result again cannot help."""
    ibm = runtime()
    return isinstance(
        error,
        NoResultError
        | ibm.RuntimeJobFailureError
        | ibm.RuntimeJobMaxTimeoutError
        | ibm.RuntimeInvalidStateError
        | ibm.RuntimeJobNotFound,
    )


def is_permanent(error: Exception) -> bool:
    """Whether the same request would be refused again."""
    ibm, status = runtime(), _status(error)
    refusals = ibm.IBMNotAuthorizedError | ibm.IBMInputValueError | ibm.RuntimeJobMaxTimeoutError
    return isinstance(error, refusals) or (
        400 <= status < 500 and status not in _PASSING and not has_ended(error)
    )


def reason(error: Exception, service: Any) -> str:
    """The service's own words. A connection error can quote a proxy's password, so it gives only its kind."""
    if not (has_ended(error) or is_permanent(error) or _status(error) > 0):
        return type(error).__name__
    text, account = f"{type(error).__name__}: {error}", service.active_account() or {}
    for name in ("token", "instance"):
        if account.get(name):
            text = text.replace(account[name], f"<your {name}>")
    return text
