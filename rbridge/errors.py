"""What can go wrong in R."""

from qstat.errors import QstatError


class RError(QstatError, RuntimeError):
    """R raised an error, or its process ended."""


class RTimeoutError(RError, TimeoutError):
    """A call outlasted its `timeout`, and R was stopped."""


class RMissingError(RError, ImportError):
    """R, rpy2 or an R package is not installed."""


def r_install_command(*packages: str) -> str:
    names = ", ".join(f'"{package}"' for package in packages)
    return f"Rscript -e 'install.packages(c({names}), repos = \"https://cloud.r-project.org\")'"
