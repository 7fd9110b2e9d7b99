"""What a fit tells the user about collinear columns, separation and limits."""

import warnings
from collections.abc import Sequence

import numpy as np

from qstat.errors import InputError, QstatWarning
from qstat.glm.basis import Basis
from qstat.glm.families import Family
from qstat.glm.likelihood import POWER_LIMITS
from qstat.glm.plain import PlainFit
from qstat.glm.problem import Problem
from qstat.tables.column import listing
from qstat.wording import setting


def _warn(message: str) -> None:
    warnings.warn(message, QstatWarning, stacklevel=5)


def check_varies(problem: Problem) -> None:
    y = problem.y
    if y[0] in problem.family.mean_range and (y == y[0]).all():
        raise InputError(f"The outcome is {y[0]:g} in every row, so no {problem.family.name} model fits it.")


def report_collinear(basis: Basis, names: Sequence[str]) -> None:
    causes = [
        f"{names[column]!r} " + (f"follows from {listing([names[i] for i in by])}" if by else "is constant")
        for column, by in basis.collinear.items()
    ]
    if causes:
        more = f"; and {len(causes) - 10} more" if len(causes) > 10 else ""
        _warn(f"Collinear columns get no coefficient: {'; '.join(causes[:10])}{more}.")


def report_separation(problem: Problem, basis: Basis, plain: PlainFit, names: Sequence[str]) -> None:
    if plain.runaway is None:
        return
    columns = listing([names[i] for i in np.flatnonzero(basis.columns_along(plain.runaway)).tolist()])
    if problem.family.proportions and np.abs(problem.y - plain.point.mean).max() < 1e-4:
        raise InputError(
            f"Complete separation: the outcome is predicted perfectly from {columns}, so the coefficients "
            "have no finite estimate. Remove or merge predictors."
        )
    n_rows = int(np.sum(np.abs(basis.linear(plain.runaway)) > 0.01))
    _warn(
        f"Separation: the outcome of {n_rows} rows is predicted perfectly from {columns}. Those coefficients "
        "have no finite estimate, so do not read their values or tests, or price with them. "
        f"Shrink rare levels with {setting('penalty', 'auto')}, merge them, or remove a term."
    )


def report_estimated(family: Family) -> None:
    if family.name == "tweedie" and family.power in POWER_LIMITS:
        other = "quasipoisson" if family.power < 1.5 else "gamma"
        _warn(
            f"The estimated Tweedie power stopped at its limit of {family.power}. "
            f"Consider {setting('family', other)}."
        )
