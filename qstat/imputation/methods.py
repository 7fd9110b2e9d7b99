"""The four named methods, and `impute`."""

from dataclasses import fields
from typing import Any

from qstat.dpp.classical import as_sampler
from qstat.dpp.sampler import Sampler
from qstat.errors import InputError, unknown
from qstat.imputation.model import Recipe, fit
from qstat.imputation.settings import TUNABLE, Settings
from qstat.wording import function_name

METHODS = ("detdpp-missforest", "dpp-missforest", "detdpp-mice", "dpp-mice")
_OPTIONS = tuple(field.name for field in fields(Recipe))[2:]


def recipe_for(
    method: str = METHODS[0], *, preset: str = "default", sampler: str | Sampler | None = None, **options: Any
) -> Recipe:
    """A named method with `impute`'s options. A `sampler` replaces the method's own."""
    if not isinstance(method, str) or method.lower() not in METHODS:
        raise unknown("method", method, METHODS)
    if "m" in options:
        one, several = function_name("impute"), function_name("multiple_impute")
        raise InputError(f"{one} makes one table. For several imputations, use {several}.")
    for name in options.keys() - {*_OPTIONS, *TUNABLE}:
        raise unknown("option", name, ("method", "preset", "sampler", "where", *_OPTIONS, *TUNABLE))
    picks, fills = method.lower().split("-")
    tuning = {name: options.pop(name, None) for name in TUNABLE}
    if sampler is None:
        sampler = "deterministic" if picks == "detdpp" else "dpp"
    as_sampler(sampler)
    return Recipe(Settings.of(preset, draws=fills == "mice", **tuning), sampler, **options)


def impute(table: Any, method: str = METHODS[0], *, where: Any = None, **options: Any) -> Any:
    """Fill the blanks of a NumPy, pandas or Polars table, and return a new table of the same kind.

    Parameters
    ----------
    method : "detdpp-missforest", "dpp-missforest", "detdpp-mice" or "dpp-mice"
        MissForest fills with a prediction, MICE with a donor's value. The det forms use no chance.
    where : mask, optional
        Only blanks where it is true are filled.
    **options
        Any parameter of `DPPMissForest` or `DPPMICE`, such as `exclude`, `categorical`, `bounds`,
        `preset`, `sampler`, `random_state` and `n_jobs`.
    """
    return fit(table, recipe_for(method, **options), where=where, for_new_rows=False)[1]
