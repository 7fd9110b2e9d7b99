"""QGLM's held-out deviance beside fixed links and a spline link, and the coverage of its intervals."""

import argparse
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
import pandas as pd
import statsmodels.api as sm
from scipy.interpolate import BSpline

from benchmarks.common import parser_for, run_parts
from benchmarks.qglm_tables import MEANS, SIMULATIONS, Case, real_tables, simulate, slopes
from qstat.arrays import Floats, Ints
from qstat.glm import QGLM

links = sm.families.links
_POWER = 1.5
_SPLINES = 12


class Softplus(links.Link):
    def __call__(self, mean: Floats) -> Floats:
        return mean + np.log(-np.expm1(-mean))

    def inverse(self, eta: Floats) -> Floats:
        return np.logaddexp(0, eta) + 1e-12

    def deriv(self, mean: Floats) -> Floats:
        return -1 / np.expm1(-mean)


# The first link of each is the usual one.
_POSITIVE = {"log": links.Log, "sqrt": links.Sqrt, "identity": links.Identity, "softplus": Softplus}
_LINKS = {
    "poisson": _POSITIVE,
    "tweedie": _POSITIVE,
    "gamma": {**_POSITIVE, "inverse": links.InversePower},
    "gaussian": {"identity": links.Identity, "log": links.Log, "softplus": Softplus},
    "binomial": {
        "logit": links.Logit,
        "probit": links.Probit,
        "cloglog": links.CLogLog,
        "cauchit": links.Cauchy,
    },
}


def _family(name: str, link: Any) -> Any:
    options = {"var_power": _POWER} if name == "tweedie" else {}
    return getattr(sm.families, name.title())(link(), check_link=False, **options)


def _rates(case: Case, train: Ints) -> tuple[Floats, Floats]:
    """Outcome / exposure, and the exposure, which is its weight."""
    exposure = np.ones(len(train)) if case.exposure is None else case.exposure[train]
    return case.y[train] / exposure, exposure


def _fit_rates(case: Case, link: Any, design: Floats, train: Ints) -> Any:
    family, (rates, weights) = _family(case.family, link), _rates(case, train)
    model = sm.GLM(rates, design[train], family, var_weights=weights)
    flat = np.full(len(train), family.link(np.average(rates, weights=weights)))
    return model.fit(start_params=np.linalg.lstsq(design[train], flat)[0], maxiter=50, tol=1e-7, rtol=1e-9)


def _penalised(
    family: Any, design: Floats, rates: Floats, weights: Floats, penalty: Floats, eta: Floats
) -> tuple[Floats, float]:
    """Penalised scoring from `eta`: the coefficients, and the generalised cross-validation score."""
    for _ in range(6):
        mean = family.fitted(eta)
        weighted = design.T * (weights * family.weights(mean))
        information = weighted @ design
        inverse = np.linalg.pinv(information + penalty * np.trace(information[:_SPLINES, :_SPLINES]))
        coefficients = inverse @ (weighted @ (eta + (rates - mean) * family.link.deriv(mean)))
        eta = design @ coefficients
    spare = len(rates) - 1.4 * np.sum(inverse * information)
    return coefficients, family.deviance(rates, family.fitted(eta), weights) / spare**2


def _spline_rates(case: Case, link: Any, train: Ints, index: Floats) -> Floats:
    """A classical single-index model: a P-spline of the index, fitted in turns with the index itself."""
    family, (rates, weights), eta = _family(case.family, link), _rates(case, train), index[train]
    differences = np.diff(np.eye(_SPLINES), 2, axis=0)
    penalties = [10.0**power * differences.T @ differences for power in range(-5, 2)]
    for turn in range(3):
        low, high = index[train].min(), index[train].max()
        knots = low + (high - low) * np.arange(-3, _SPLINES + 1) / (_SPLINES - 3)
        splines = BSpline(knots, np.eye(_SPLINES), 3)
        basis = splines(np.clip(index, low, high))
        fits = [(*_penalised(family, basis[train], rates, weights, each, eta), each) for each in penalties]
        coefficients, _, penalty = min(fits, key=lambda fit: fit[1])
        eta = basis[train] @ coefficients
        if turn < 2:
            # Leaving one column out fixes the scale of the index, which the spline can absorb.
            leading = np.abs(np.corrcoef(index, case.X.T)[0, 1:]).argmax()
            free = np.delete(case.X - case.X[train].mean(axis=0), leading, axis=1)
            slope = splines(index[train], nu=1) @ coefficients
            tangent = np.hstack([basis[train], slope[:, None] * free[train]])
            wider = np.pad(penalty, (0, free.shape[1]))
            index = index + free @ _penalised(family, tangent, rates, weights, wider, eta)[0][_SPLINES:]
    return family.fitted(basis @ coefficients)


def held_out(case: Case, train: Ints, test: Ints) -> tuple[dict[str, float], bool]:
    """Each model's deviance on `test`, and whether QGLM kept its link."""
    exposure = np.ones(len(case.y)) if case.exposure is None else case.exposure
    design, candidates = sm.add_constant(case.X), _LINKS[case.family]
    usual = next(iter(candidates.values()))
    rates, fits = {}, {}
    for name, link in candidates.items():
        try:
            fits[link] = _fit_rates(case, link, design, train)
            rates[name] = fits[link].predict(design[test])
        except ValueError:  # The link took a mean out of range.
            rates[name] = np.full(len(test), np.nan)
    rates["spline"] = _spline_rates(case, usual, train, design @ fits[usual].params)[test]
    model = QGLM(case.family, power=_POWER if case.family == "tweedie" else None)
    model.fit(case.X[train], case.y[train], None if case.exposure is None else exposure[train])
    rates["QGLM"] = model.predict(case.X[test], None if case.exposure is None else 1)
    rates["truth"] = np.full(len(test), np.nan) if case.mean is None else case.mean[test]
    floor = -np.inf if case.family == "gaussian" else 1e-3 * case.y.mean() * (case.family != "binomial")
    loss = _family(case.family, usual).deviance
    found = {
        name: loss(case.y[test] / exposure[test], np.maximum(rate, floor), exposure[test])
        for name, rate in rates.items()
    }
    return found, model.link_kept_


def _folds(case: Case, n_folds: int = 5) -> Iterator[tuple[Case, Ints, Ints]]:
    fold = np.random.default_rng(0).permutation(len(case.y)) % n_folds
    return ((case, np.flatnonzero(fold != k), np.flatnonzero(fold == k)) for k in range(n_folds))


def _deviance_row(splits: Iterable[tuple[Case, Ints, Ints]]) -> dict[str, str]:
    splits = list(splits)
    case = splits[0][0]
    runs, kept = zip(*(held_out(*split) for split in splits), strict=True)
    total = {name: sum(run[name] for run in runs) for name in runs[0]}
    fixed = {name: total[name] for name in _LINKS[case.family] if np.isfinite(total[name])}
    best = min(fixed, key=fixed.__getitem__)
    shown = {"usual link": next(iter(fixed)), "spline link": "spline", "QGLM": "QGLM", "true mean": "truth"}
    excess = {label: total[name] / fixed[best] - 1 for label, name in shown.items()}
    return {
        "table": case.name,
        "family": case.family,
        "best fixed link": best,
        **{
            label: f"{round(share, 4) + 0:+.2%}" if np.isfinite(share) else ""
            for label, share in excess.items()
        },
        "link kept": f"{sum(kept)}/{len(kept)}",
    }


def deviance(options: argparse.Namespace) -> pd.DataFrame:
    """Held-out deviance against the best fixed link"""
    train, test = np.arange(5000), np.arange(5000, 25000)
    simulated = [
        _deviance_row((simulate(truth, family, 25000, 6, seed), train, test) for seed in range(5))
        for truth, family in SIMULATIONS
    ]
    real = (_deviance_row(_folds(case)) for case in real_tables(options.data) if case.weights is None)
    return pd.DataFrame([*simulated, *real])


def _coverage(truth: str, family: str, seed: int) -> tuple[float, float, bool]:
    """The shares of coefficients, and of means at new rows, that their 95% intervals cover."""
    case = simulate(truth, family, 2050, 6, seed)
    model = QGLM(family).fit(case.X[:2000], case.y[:2000])
    mean, link = MEANS[truth], {"gaussian": links.Identity, "binomial": links.Logit}.get(family, links.Log)()
    z = case.X @ slopes(6)
    effects = np.polyfit(z[:2000], link(mean(z[:2000])), 1)[0] * slopes(6)
    low, high = model.conf_int().to_numpy()[1:].T
    band, means = model.predict_interval(case.X[2000:]), mean(z[2000:])
    covered = (band["ci_low"] <= means) & (means <= band["ci_high"])
    return np.mean((low <= effects) & (effects <= high)), covered.mean(), model.link_kept_


def coverage(options: argparse.Namespace) -> pd.DataFrame:
    """Coverage of 95% intervals, in %"""
    rows = {
        case: 100 * np.mean([_coverage(*case, seed) for seed in range(options.repeats)], axis=0)
        for case in (*SIMULATIONS, ("saturating", "negative_binomial"), ("log", "tweedie"))
    }
    return pd.DataFrame(rows, ["coefficients", "means", "link kept"]).T.rename_axis(["true link", "family"])


if __name__ == "__main__":
    parser = parser_for(__doc__, threads=1)
    parser.add_argument("--repeats", type=int, default=400, help="simulations for each row of coverage")
    run_parts(parser, [deviance, coverage])
