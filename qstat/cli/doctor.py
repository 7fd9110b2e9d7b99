"""`qstatkit doctor`: what is installed, and the command for each missing part. It installs nothing."""

import argparse
import platform
from importlib.metadata import PackageNotFoundError, version
from typing import Any

from qstat import __version__
from qstat.errors import QstatError, install_command

# Each extra's purpose and distributions. `a|b` means that either will do.
_EXTRAS = {
    "files": ("Excel, Parquet, SAS, SPSS and Stata files", "openpyxl pyarrow pyreadstat"),
    "report": ("Pages and plots", "jinja2 matplotlib"),
    "compare": ("Downstream AUC in comparisons", "xgboost|xgboost-cpu"),
    "quantum": ("Quantum circuits", "qiskit qiskit-aer qiskit-ibm-runtime"),
    "dask": ("Clusters", "dask distributed cryptography"),
    "photonic": (
        "Photonic circuits (in an environment of their own, on Python 3.12 or older)",
        "strawberryfields",
    ),
    "r": ("The bridge to R (install R first)", "rpy2"),
}
_CORE = "numpy scipy pandas scikit-learn numba formulaic"
_R_PACKAGES = ("missForest", "miceRanger", "mice", "ranger", "mboost", "dglars", "BART", "statmod", "lars")


def add_parser(commands: Any) -> None:
    parser = commands.add_parser("doctor", help="list what is installed, and how to install the rest")
    parser.set_defaults(run=run)


def _version(choices: str) -> str | None:
    for name in choices.split("|"):
        try:
            return version(name)
        except PackageNotFoundError:
            continue
    return None


def _installed(distributions: str) -> dict[str, str | None]:
    return {choices.partition("|")[0]: _version(choices) for choices in distributions.split()}


def _show(title: str, found: dict[str, str | None], remedy: str) -> None:
    print(f"\n{title}")
    for name, number in found.items():
        print(f"  {name:<20}{number or 'missing'}")
    if None in found.values():
        print(f"  To install: {remedy}")


def _show_r() -> None:
    import rbridge
    from rbridge.errors import r_install_command

    try:
        found = rbridge.versions(*_R_PACKAGES, "lasso2")
    except QstatError as error:
        print(f"\nR's models could not be checked\n  {error}")
        print("  R itself comes from https://www.r-project.org, or: conda install -c conda-forge r-base")
        return
    missing = [name for name in _R_PACKAGES if found[name] is None]
    found["lasso2"] = found["lasso2"] or "not on CRAN, so lars takes its place"
    _show("R's models", found, r_install_command(*missing))


def run(options: argparse.Namespace) -> None:
    print(f"qstatkit {__version__} on Python {platform.python_version()}.")
    _show("Core", _installed(_CORE), "install qstat again, with its dependencies")
    for extra, (purpose, distributions) in _EXTRAS.items():
        _show(purpose, _installed(distributions), install_command(extra))
    _show_r()
