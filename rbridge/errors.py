"""What can go wrong in R."""

from qstat.errors import QstatError


class RError(QstatError, RuntimeError):
    """R raised an error, or its process ended. The next call works as usual.

    Examples
    --------
    >>> import rbridge
    >>> try:
    ...     rbridge.Ranger(mtry=5).fit([[1.0], [2.0], [3.0]], [1, 2, 3])
    ... except rbridge.RError as error:
    ...     print("R refused.")
    R refused.
    """


class RTimeoutError(RError, TimeoutError):
    """A call outlasted its `timeout`, and R was stopped. The next call starts R again.

    Examples
    --------
    >>> import rbridge
    >>> issubclass(rbridge.RTimeoutError, TimeoutError)
    True
    """


class RMissingError(RError, ImportError):
    """R, rpy2 or an R package is not installed. The message has the command that installs it.

    Examples
    --------
    >>> import rbridge
    >>> try:
    ...     rbridge.Ranger().prepare()
    ... except rbridge.RMissingError as error:
    ...     print(error)
    """


def r_install_command(*packages: str) -> str:
    names = ", ".join(f'"{package}"' for package in packages)
    return f"Rscript -e 'install.packages(c({names}), repos = \"https://cloud.r-project.org\")'"
