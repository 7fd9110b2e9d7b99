"""Multiple imputation: independent DPP-MICE chains over one table."""

import warnings
from collections.abc import Hashable, Iterable, Mapping
from typing import Any

import numpy as np

from qstat.arrays import Seed
from qstat.dpp.classical import as_sampler
from qstat.dpp.sampler import Sampler
from qstat.dpp.subsets import root_seed, uses_chance
from qstat.errors import InputError, QstatWarning, check_count
from qstat.hashing import scramble
from qstat.imputation.engine.prepare import Prepared, prepare
from qstat.imputation.options import Options
from qstat.inference.chains import run_chains
from qstat.inference.imputations import Imputations
from qstat.inference.shifting import row_shifts
from qstat.inference.trials import Estimand, impute_trial
from qstat.tables.column import listing
from qstat.tables.frames import is_partitioned, open_frame
from qstat.wording import function_name, setting

_SCHEDULED = 0.3  # of the patients came to such a visit


def multiple_impute(
    table: Any,
    m: int = 20,
    *,
    method: str = "dpp-mice",
    analysis: str | None = None,
    survival: tuple[Hashable, Hashable] | None = None,
    outcome: Hashable | list[Hashable] | None = None,
    reference: Hashable | None = None,
    strategy: Hashable | None = None,
    where: Any = None,
    shift: Mapping[Hashable, Any] | None = None,
    preset: str = "default",
    sampler: str | Sampler | None = None,
    exclude: Iterable[Hashable] | None = None,
    categorical: Iterable[Hashable] | None = None,
    na: Mapping[Any, Any] | None = None,
    bounds: Mapping[Any, Any] | None = None,
    derived: Mapping[Any, str] | None = None,
    only_if: Mapping[Any, Any] | None = None,
    censored: Iterable[Hashable] | None = None,
    predictors: Mapping[Any, Any] | None = None,
    by: Hashable | Iterable[Hashable] | None = None,
    find_rules: bool = True,
    clusters: Hashable | Iterable[Hashable] = "auto",
    time: Hashable | None = None,
    lookahead: bool | None = None,
    n_estimators: int | None = None,
    max_iter: int | None = None,
    min_samples_leaf: int | None = None,
    n_donors: int | None = None,
    batch_size: int | None = None,
    random_state: Seed = None,
    n_jobs: int | None = None,
    progress: bool = True,
    **unknown: Any,
) -> Imputations:
    """Fill a table m times, with draws that carry the uncertainty of the fills, for pooled inference.

    Keep every variable of the analysis in the table, the outcome included.

    Parameters
    ----------
    table : pandas or Polars DataFrame, or 2D array
    m : int
        The number of imputations. A rule of thumb is the percentage of incomplete rows.
    method : {"dpp-mice"}
        The other methods give fills that vary too little, and are refused.
    analysis : str, optional
        The model that you will fit, such as "y ~ arm * subgroup + I(age**2)". The draws then keep its products,
        squares and splines. It is logistic if the outcome has two values, Cox with `survival` or with
        "Surv(time, event)" on the left, and else linear. The table's other columns still inform the draws.
    survival : (time, event), optional
        The columns of a survival outcome. The event is 0 or 1, or a condition such as "status == 2".
        Without `analysis`, the draws follow a Cox model of all other columns.
    outcome : name, or list of names, optional
        A trial's repeated measurement: its column in a long table that has a row for every visit (see
        `expand_visits`), or its columns in order of time in a wide one. `by` names the arms, and `predictors` or
        `analysis` the baseline covariates. Only the outcome and these are filled.
    reference : label, optional
        The arm that dropouts come to resemble.
    strategy : {"mar", "jump-to-reference", "copy-reference", "copy-increments"} or name, optional
        How `outcome` goes on after a patient's last observed visit, or a column that has this for each patient.
        By default, and for a skipped visit, it is missing at random.
    shift : dict, optional
        Amounts to add to those columns' fills, as in `Imputations.shifted`.
    where, preset, sampler, exclude, categorical, na, bounds, derived, only_if, censored, predictors, by, find_rules
        As in `impute`.
    clusters, time, lookahead
        As in `impute`.
    n_estimators, max_iter, min_samples_leaf, n_donors, batch_size, random_state, n_jobs, progress, **unknown
        As in `impute`.

    Returns
    -------
    Imputations
        A sequence of m filled tables, with diagnostics.

    Examples
    --------
    >>> import qstat
    >>> imputations = qstat.multiple_impute(qstat.datasets.clinic(), m=5, random_state=1)
    >>> len(imputations), bool(imputations[0]["bmi"].isna().any())
    (5, False)

    A trial whose dropouts lose the drug's effect:

    >>> visits = qstat.expand_visits(qstat.datasets.trial(), clusters="patient", time="week")
    >>> design = {"by": "arm", "outcome": "change", "predictors": {"change": ["baseline"]}}
    >>> qstat.multiple_impute(visits, 5, **design, reference="control", strategy="jump-to-reference")
    <5 imputations of ... blanks in 1 columns>
    """
    options = Options.among(locals(), **unknown)
    _check(table, options)
    seed = root_seed(as_sampler(options.chosen_sampler), random_state)
    seeds = [scramble(seed, chain) for chain in range(check_count("m", m, 2))]
    if outcome is not None or strategy is not None or reference is not None:
        if survival is not None:
            raise InputError("Give a repeated `outcome` or a `survival` outcome, not both.")
        fills, trace = impute_trial(
            table, options, seeds, Estimand(outcome, reference, strategy), analysis, where
        )
        imputations = Imputations(open_frame(table).write({}), fills, trace)
    else:
        if analysis is not None or survival is not None:
            from qstat.inference.compatible import for_independent_rows

            options = for_independent_rows(table, options)
        # Chains that learned from a sample of the rows would overstate the doubt, so all rows train.
        prepared = prepare(table, options, lambda n_rows, n_columns: n_rows, where=where, for_pooling=True)
        row_shifts(prepared.schema, prepared.cells, shift or {}, table)  # Refuses before the work.
        _warn_of_absent_visits(prepared)
        original = prepared.schema.copy_of(table)
        fills, trace = run_chains(prepared, options, seeds, analysis, survival)
        imputations = Imputations(original, fills, trace, clustering=prepared.clustering)
    if slow := [name for name, mixed in imputations.rhat["mixed"].items() if not mixed]:
        longer = setting("max_iter", 10 * int(imputations.trace["round"].max()))
        warnings.warn(
            f"The chains have not mixed for {listing(slow)}: their fills still depend on earlier rounds, so "
            f"intervals may be too narrow. Run again with {longer}.",
            QstatWarning,
            stacklevel=2,
        )
    return imputations.shifted(shift) if shift else imputations


def _check(table: Any, options: Options) -> None:
    if is_partitioned(table):
        raise InputError("Multiple imputation needs the table in memory: call `.compute()` on it first.")
    if options.max_rows is not None:
        raise InputError("Multiple imputation learns from every row, so it takes no `max_rows`.")
    if options.add_indicator:
        raise InputError("Pooled analyses have no use for marks of the blanks, so drop `add_indicator`.")
    reason = (
        ""
        if options.traits.draws
        else "MissForest fills with predictions, which vary far less than the true values"
    )
    if not uses_chance(as_sampler(options.chosen_sampler)):
        reason = "A deterministic imputer gives the same table every time"
    if reason:
        raise InputError(
            f"{reason}, so its imputations would not show the uncertainty of the fills, and pooled intervals "
            "would be too narrow. Use the method dpp-mice."
        )


def _warn_of_absent_visits(prepared: Prepared) -> None:
    """Where patients share a schedule, a visit with no row is most likely a missed one."""
    visits = prepared.table.visits
    if visits is None or visits.time is None or not (timed := ~np.isnan(visits.time)).any():
        return
    times, places = np.unique(visits.time[timed], return_inverse=True)
    attended = np.unique(visits.patients[timed] * len(times) + places) % len(times)
    shares = np.bincount(attended) / visits.n_patients
    scheduled = shares[shares >= _SCHEDULED]
    if scheduled.sum() > 0.8 * shares.sum() and (absent := round((1 - scheduled).sum() * visits.n_patients)):
        warnings.warn(
            f"{absent:,} visit(s) that patients missed have no row, so they are not filled, and an analysis leaves "
            f"them out. To fill them, add their rows first with {function_name('expand_visits')}.",
            QstatWarning,
            stacklevel=3,
        )
