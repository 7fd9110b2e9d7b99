"""Fitting one chain on a table in memory."""

from typing import Any

from qstat.dpp.subsets import announced, root_seed
from qstat.imputation.engine.prepare import Prepared, prepare
from qstat.imputation.fills import Fills
from qstat.imputation.learners import LEARNERS, learner_for
from qstat.imputation.model import Model
from qstat.imputation.numerics.microaggregation import LEAST_ROWS
from qstat.imputation.options import Options
from qstat.imputation.rules.predictors import chosen_predictors
from qstat.kernels import threads
from qstat.progress import progress_bar


def fit(
    table: Any, options: Options, *, where: Any = None, for_new_rows: bool = True, fill: bool = True
) -> tuple[Model, Fills | None]:
    """The fitted model and, with `fill`, the table's fills."""
    budget = LEARNERS[options.family, options.preset].row_budget
    prepared = prepare(table, options, budget, where=where, for_new_rows=for_new_rows)
    if (
        prepared.clustering and for_new_rows and fill
    ):  # Only the table has the labels that the model leaves out.
        model = fit_prepared(prepared, options, for_new_rows=True, fill=False)[0]
        return model, model.fills(table, where=where, n_jobs=options.n_jobs, warn=False)
    return fit_prepared(prepared, options, for_new_rows=for_new_rows, fill=fill)


def fit_prepared(
    prepared: Prepared, options: Options, *, for_new_rows: bool, fill: bool
) -> tuple[Model, Fills | None]:
    """Without `for_new_rows`, complete columns get no model."""
    targets = list(range(len(prepared.n_blank))) if for_new_rows else prepared.incomplete
    # A model for new rows may have learned from fewer cells than the table has, and is rounded.
    from_run = fill and prepared.learns_from_all and not for_new_rows
    with threads(options.n_jobs) as pool:
        learner = learner_for(prepared, options, pool, for_new_rows=for_new_rows)
        settings, seed = learner.settings, root_seed(learner.sampler, options.random_state)
        with (
            announced(learner.sampler, learner.plans(targets)),
            progress_bar(settings.max_iter * len(targets), "Fitting", shown=options.progress) as bar,
        ):
            chain, trained, trace = learner.run(targets, seed, pool, bar.update, keep=not from_run)
        values = prepared.at_cells(trained) if from_run else None
        disclosure = learner.disclosure(prepared.schema)
        del learner, trained  # On a large table, filling needs their room.
        if fill and values is None:
            values = chain.fills(prepared.table, prepared.cells, pool, progress=options.progress)
    sampler = options.chosen_sampler
    model = Model(
        schema=prepared.schema,
        chain=chain,
        family=options.family,
        preset=options.preset,
        settings=settings,
        sampler_name=sampler if isinstance(sampler, str) else repr(sampler),
        add_indicator=bool(options.add_indicator),
        disclosure=disclosure,
        history=trace.without_fills_of(prepared.n_blank < LEAST_ROWS) if for_new_rows else trace,
        n_blank=prepared.n_blank,
        n_rows=prepared.table.n_rows,
        n_training_rows=len(prepared.rows),
        clustering=prepared.clustering,
        predictors=[[column, *own] for column, own in chosen_predictors(prepared.schema, options).items()],
        finds_rules=bool(options.find_rules),
    )
    return model, None if values is None else Fills.of(
        prepared.schema, prepared.cells, [values], prepared.rules
    )
