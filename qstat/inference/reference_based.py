"""Reference-based imputation of a repeated outcome after dropout (Carpenter, Roger and Kenward, 2013)."""

from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np

from qstat.arrays import Bools, Floats, Ints, with_quiet_blanks
from qstat.errors import InputError, check_count, unknown
from qstat.inference.repeated_measures import NEGLIGIBLE, Parameters, RepeatedMeasures, whitening

STRATEGIES = ("mar", "jump-to-reference", "copy-reference", "copy-increments")
_CELLS_AT_ONCE = 2_000_000
_PILOT_CHAINS = 8


def draw_outcomes(
    outcomes: Floats,
    covariates: Floats | None,
    arms: Any,
    reference: Hashable,
    strategies: Any,
    m: int,
    seed: int | None,
    *,
    keys: Any = None,
    visits: Sequence[Hashable] | None = None,
) -> Floats:
    """Draw the blank outcomes of a trial m times, each time under new parameters from their posterior.

    The outcomes are normal, with an effect of each arm and covariate at each visit and one unstructured
    covariance. A strategy governs the visits after a patient's last observed one. Earlier blanks are missing
    at random, and so are all blanks of the reference arm.

    Parameters
    ----------
    outcomes : array of shape (patients, visits)
        With the visits in order of time, and NaN for blanks.
    covariates : array of shape (patients, columns) or (m, patients, columns), or None
        Baseline numbers without blanks, with categories as indicators. They may be collinear.
    arms : array of shape (patients,)
        Codes or labels. Messages name an arm by them.
    reference : one of `arms`
    strategies : str, or array of shape (patients,)
        From `STRATEGIES`.
    m : int
    seed : int or None
        One seed gives every strategy the same parameters and noise.
    keys : array of shape (patients,), optional
        A distinct key for each patient. With them, no draw depends on the patients' order.
    visits : sequence, optional
        The visits' names, for messages.

    Returns
    -------
    array of shape (m, blanks)
        Imputation i is made by ``outcomes[np.isnan(outcomes)] = draws[i]``.

    Examples
    --------
    >>> outcomes = np.random.default_rng(0).normal(size=(40, 3))
    >>> outcomes[:5, 1:] = np.nan
    >>> draw_outcomes(outcomes, None, ["drug", "placebo"] * 20, "placebo", "copy-reference", 4, 1).shape
    (4, 10)
    """
    outcomes, m = with_quiet_blanks(np.asarray(outcomes, dtype=float)), check_count("m", m)
    if outcomes.ndim != 2 or np.isinf(outcomes).any():
        raise InputError(
            "The outcomes must be finite numbers or blanks, a row a patient and a column a visit."
        )
    n_patients, n_visits = outcomes.shape
    names = np.array([str(name) for name in (range(1, n_visits + 1) if visits is None else visits)])
    order = _order(keys, n_patients)
    labels, codes = np.unique(_each("arms", arms, n_patients)[order], return_inverse=True)
    if reference not in labels.tolist():
        raise unknown("reference arm", reference, labels.tolist())
    chosen = _strategies(strategies, n_patients)[order]
    baseline = _covariates(covariates, m, n_patients)
    blank, outcomes = np.isnan(outcomes), outcomes[order]
    if not blank.any():
        return np.empty((m, 0))
    seen, indicators = ~blank[order], np.eye(len(labels))[codes]
    for arm, visit in np.argwhere(indicators.T @ seen == 0):
        raise InputError(
            f"No patient of arm {labels.tolist()[arm]!r} has an outcome at visit {names[visit]}, so that arm's "
            "mean there is unknown. Leave out that visit or that arm."
        )

    def design(chains: slice) -> Floats:
        columns = _standardised((baseline if len(baseline) == 1 else baseline[chains])[:, order])
        return np.concatenate([np.tile(indicators, (len(columns), 1, 1)), columns], axis=2)

    standard, first = _standardised(outcomes), design(slice(1))
    modelled = _varies(standard, first, len(labels))
    before_dropout = np.logical_or.accumulate(seen[:, ::-1], axis=1)[:, ::-1]
    n_reached = before_dropout[:, modelled].sum(axis=1)
    patients, at = np.nonzero(blank)
    patients, varying = np.argsort(order)[patients], modelled[at]
    draws, units = np.zeros((m, len(at))), np.nanstd(outcomes, axis=0)

    def model_for(design: Floats) -> RepeatedMeasures:
        return RepeatedMeasures(
            standard[:, modelled], design, len(labels), n_reached, names[modelled].tolist()
        )

    if varying.any():
        rng = np.random.default_rng(seed)
        n_steps = model_for(first).steps_needed(_PILOT_CHAINS, rng)
        batch = max(_CELLS_AT_ONCE // (n_patients * (n_visits + first.shape[2])), 1)
        for start in range(0, m, batch):
            chains = slice(start, min(start + batch, m))
            model = model_for(design(chains))
            parameters, filled = model.draw(chains.stop - start, n_steps, rng)
            # Increments are copied in the outcome's own units, which differ by visit once standardised.
            effects = _effects(parameters, codes, labels.tolist().index(reference)) * units[modelled]
            departures = _departures(effects, chosen, n_reached) / units[modelled]
            _draw_after_dropout(filled, model, parameters, departures, rng)
            draws[chains, varying] = filled[:, patients[varying], (modelled.cumsum() - 1)[at[varying]]]
    # The median of equal values is exact, where their mean may not be.
    centres = np.where(modelled, np.nanmean(outcomes, axis=0), np.nanmedian(outcomes, axis=0))
    return centres[at] + draws * units[at]


def _effects(given: Parameters, arms: Ints, reference: int) -> Floats:
    """The mean of each patient's arm less the reference's: (chains, patients, visits)."""
    direct = given.coefficients[:, : arms.max() + 1] - given.coefficients[:, [reference]]
    return np.linalg.solve(given.lags, direct.swapaxes(1, 2)).swapaxes(1, 2)[:, arms]


def _departures(effects: Floats, strategies: Any, n_reached: Ints) -> Floats:
    """How far each patient's strategy moves their means from those of their own arm."""
    after = np.arange(effects.shape[2]) >= n_reached[:, None]
    lost = np.where((strategies == "copy-reference")[:, None], True, after) & (strategies != "mar")[:, None]
    keeps_last = (strategies == "copy-increments") & (n_reached > 0)
    kept = effects[:, np.arange(len(n_reached)), n_reached - 1] * keeps_last
    return lost * (kept[..., None] - effects)


def _draw_after_dropout(
    filled: Floats, model: RepeatedMeasures, given: Parameters, departures: Floats, rng: np.random.Generator
) -> None:
    levels = model.design @ given.coefficients + departures @ given.lags.swapaxes(1, 2)
    for visit in range(filled.shape[2]):
        gone = model.n_reached <= visit
        history = filled[:, gone, :visit] @ given.lags[:, visit, :visit, None]
        noise = given.spreads[:, [visit]] * rng.standard_normal(history.shape[:2])
        filled[:, gone, visit] = levels[:, gone, visit] - history[..., 0] + noise


def _standardised(values: Floats) -> Floats:
    """Over the patients. A constant becomes 0."""
    varies = np.nanmax(values, axis=-2, keepdims=True) > np.nanmin(values, axis=-2, keepdims=True)
    spread = np.where(varies, np.nanstd(values, axis=-2, keepdims=True), np.inf)
    return (values - np.nanmean(values, axis=-2, keepdims=True)) / spread


def _varies(outcomes: Floats, design: Floats, n_arms: int) -> Bools:
    """The visits to model: not a baseline whose change is always 0, or whose value is also a covariate."""
    basis = (design @ whitening(design, n_arms)[0])[0]
    is_copy = np.mean((outcomes - basis @ (basis.T @ outcomes)) ** 2, axis=0) < NEGLIGIBLE
    # A lone value is no sign of a constant.
    is_constant = ~np.nan_to_num(outcomes).any(axis=0) & (np.isfinite(outcomes).sum(axis=0) > n_arms + 2)
    return ~(is_copy | is_constant)


def _each(name: str, values: Any, n_patients: int) -> Any:
    if np.shape(values) != (n_patients,):
        raise InputError(f"{name} needs one value for each of {n_patients} patients, not {np.shape(values)}.")
    return np.asarray(values)


def _order(keys: Any, n_patients: int) -> Ints:
    if keys is None:
        return np.arange(n_patients)
    order = np.unique(_each("keys", keys, n_patients), return_index=True)[1]
    if len(order) < n_patients:
        raise InputError("Each patient needs a key of their own.")
    return order


def _strategies(given: Any, n_patients: int) -> Any:
    strategies = _each("strategies", [given] * n_patients if isinstance(given, str) else given, n_patients)
    for name in dict.fromkeys(strategies.tolist()):
        if name not in STRATEGIES:
            raise unknown("strategy", name, STRATEGIES)
    return strategies


def _covariates(given: Floats | None, m: int, n_patients: int) -> Floats:
    values = np.empty((n_patients, 0)) if given is None else np.asarray(given, dtype=float)
    if values.shape[:-1] not in ((n_patients,), (m, n_patients)):
        raise InputError(
            f"The covariates need the shape ({n_patients}, columns) or ({m}, {n_patients}, columns), "
            f"not {values.shape}."
        )
    for *_, patient, column in np.argwhere(~np.isfinite(values)):
        raise InputError(f"Covariate {column + 1} of patient {patient + 1} is blank or infinite.")
    return values if values.ndim == 3 else values[None]
