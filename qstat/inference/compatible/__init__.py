"""Draws that are compatible with a stated linear, logistic or Cox analysis (Bartlett et al., 2015).

A covariate's candidates are weighted by the product of three models: the covariate given the other covariates,
the outcome given the covariates, which is the analysis, and the table's other columns given both.
"""

from dataclasses import replace
from typing import Any

from qstat.errors import InputError
from qstat.imputation.clusters.choosing import choose
from qstat.imputation.clusters.source import InMemory
from qstat.imputation.engine.prepare import Prepared, infer_schema
from qstat.imputation.learners.mice import MICE
from qstat.imputation.options import Options
from qstat.imputation.rules.predictors import chosen_predictors
from qstat.inference.compatible.analysis import read_analysis
from qstat.inference.compatible.method import CompatibleDraws
from qstat.kernels import Threads
from qstat.tables import Schema
from qstat.tables.column import listing
from qstat.wording import setting

__all__ = ["compatible_learner", "for_independent_rows"]


def for_independent_rows(table: Any, options: Options) -> Options:
    """A few sites are a category like any other. Other clusters are refused, since these models would ignore them."""
    chosen = choose(InMemory(table, infer_schema), options, for_new_rows=False, for_pooling=True, warn=False)
    if chosen.layout is None:
        return options
    clusters = chosen.layout.names(chosen.schema)[0]
    categories = [column.name for column in chosen.schema.modelled if column.levels]
    if not set(clusters) <= set(categories):
        raise InputError(
            f"{chosen.layout.describe(chosen.schema)} `analysis` and `survival` take independent rows. For a trial's "
            "repeated outcome, name it as `outcome` and the arms as `by`. Otherwise drop them, make the table one row "
            f"a patient, or give {setting('clusters', False)} if the rows are independent."
        )
    return replace(options, clusters=False, time=None, categorical=categories)


def compatible_learner(
    prepared: Prepared, options: Options, threads: Threads, formula: Any, survival: Any
) -> tuple[MICE, Schema]:
    """MICE with a method for each incomplete column of the analysis, and the schema that its fills need."""
    if not options.traits.uses_structure:
        raise InputError(
            "The paper's settings draw as the paper does, so they take no `analysis` or `survival`."
        )
    if options.by:
        raise InputError(
            "`analysis` and `survival` fit one model to all rows, so they take no `by`. Put the groups in the "
            "formula, as in y ~ arm * x."
        )
    analysis = read_analysis(prepared.schema, prepared.table.values[:, prepared.rows], formula, survival)
    learner = MICE(prepared, options, threads, leading=analysis.stated_columns)
    draws = CompatibleDraws(analysis, learner)
    if named := chosen_predictors(prepared.schema, options).keys() & draws.methods.keys():
        names = listing(prepared.schema.modelled[j].name for j in named)
        raise InputError(f"The analysis decides what {names} is drawn from, so drop its `predictors`.")
    learner.methods |= draws.methods
    return learner, draws.widened(prepared.schema)
