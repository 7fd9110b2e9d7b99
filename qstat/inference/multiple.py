"""Multiple imputation: independent DPP-MICE chains over one table."""

import warnings
from collections.abc import Hashable, Iterable, Mapping
from dataclasses import replace
from typing import Any

from joblib import Parallel, delayed

from qstat.arrays import Floats, Seed
from qstat.dpp.classical import as_sampler
from qstat.dpp.sampler import Sampler
from qstat.dpp.subsets import announced, root_seed, uses_chance
from qstat.errors import InputError, QstatWarning, check_count
from qstat.hashing import scramble
from qstat.imputation import diagnostics
from qstat.imputation.engine.chain import Trace
from qstat.imputation.engine.prepare import Prepared, prepare
from qstat.imputation.fills import Fills
from qstat.imputation.learners import LEARNERS, Grouped, Learner, learner_for
from qstat.imputation.options import Options
from qstat.inference.imputations import Imputations
from qstat.inference.shifting import row_shifts
from qstat.kernels import threads
from qstat.progress import progress_bar
from qstat.tables.column import listing
from qstat.tables.frames import is_partitioned
from qstat.wording import setting

_ROWS_FOR_THREADS = 800  # Below this a step is mostly Python, and threads only wait for each other.


def multiple_impute(
    table: Any,
    m: int = 20,
    *,
    method: str = "dpp-mice",
    analysis: str | None = None,
    survival: tuple[Hashable, Hashable] | None = None,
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
    """
    options = Options.among(locals(), **unknown)
    _check(table, options)
    seed = root_seed(as_sampler(options.chosen_sampler), random_state)
    seeds = [scramble(seed, chain) for chain in range(check_count("m", m, 2))]
    if analysis is not None or survival is not None:
        from qstat.inference.compatible import for_independent_rows

        options = for_independent_rows(table, options)
    # Chains that learned from a sample of the rows would overstate the doubt, so all rows train.
    prepared = prepare(table, options, lambda n_rows, n_columns: n_rows, where=where, for_pooling=True)
    row_shifts(prepared.schema, prepared.cells, shift or {}, table)  # Refuses before the work.
    imputations = _run_chains(table, prepared, options, seeds, analysis, survival)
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
    reason = LEARNERS[options.family, options.preset].unfit_for_pooling
    if not uses_chance(as_sampler(options.chosen_sampler)):
        reason = "A deterministic imputer gives the same table every time"
    if reason:
        raise InputError(
            f"{reason}, so its imputations would not show the uncertainty of the fills, and pooled intervals "
            "would be too narrow. Use the method dpp-mice."
        )


def _run_chains(
    table: Any, prepared: Prepared, options: Options, seeds: list[int], analysis: Any, survival: Any
) -> Imputations:
    schema, targets = prepared.schema, prepared.incomplete
    is_stated = analysis is not None or survival is not None
    # A lone column's predictors never change, so further rounds would only redraw it.
    if len(targets) == 1 and not (is_stated or prepared.table.limits):
        options = replace(options, max_iter=1)
    original = schema.copy_of(table)
    draws, traces = [], []
    with threads(options.n_jobs) as pool:
        learner: Learner | Grouped
        if is_stated:
            from qstat.inference.compatible import compatible_learner  # It loads the formula reader.

            learner, schema = compatible_learner(prepared, options, pool, analysis, survival)
        else:
            learner = learner_for(prepared, options, pool)
        together = learner.sampler is None or learner.sampler.concurrent
        parallel = Parallel(
            pool.count if together and prepared.table.n_rows >= _ROWS_FOR_THREADS else 1,
            prefer="threads",
            require=None if together else "sharedmem",
            return_as="generator",
        )
        with (
            announced(learner.sampler, learner.plans(targets), repeats=len(seeds)),
            progress_bar(len(seeds), "Imputing", shown=options.progress) as bar,
        ):
            for values, trace in parallel(delayed(_one_chain)(learner, targets, seed) for seed in seeds):
                draws.append(prepared.at_cells(values))
                traces.append(trace)
                bar.update()
    fills = Fills.of(schema, prepared.cells, draws, prepared.rules)
    return Imputations(
        original,
        fills,
        diagnostics.chain_traces(schema, learner.coding, traces),
        clustering=prepared.clustering,
    )


def _one_chain(learner: Learner | Grouped, targets: list[int], seed: int) -> tuple[Floats, Trace]:
    with threads(1) as pool:
        run = learner.run(targets, seed, pool, lambda steps: None, keep=False)
    return run.values, run.trace
