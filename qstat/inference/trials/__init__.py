"""Multiple imputation of a trial's repeated outcome, at random or by reference to an arm."""

import sys
import warnings
from collections.abc import Hashable, Mapping
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from qstat.arrays import Floats
from qstat.errors import InputError, QstatWarning, unknown
from qstat.hashing import scramble
from qstat.imputation.fills import Fills
from qstat.imputation.options import Options, listed_names
from qstat.imputation.rules.declared import constant_ends
from qstat.inference.arms import read_arms
from qstat.inference.reference_based import STRATEGIES, draw_outcomes
from qstat.inference.trials.baseline import Baseline
from qstat.inference.trials.patients import Patients
from qstat.tables.column import listing
from qstat.tables.frames import open_frame
from qstat.wording import option_name, row_name

__all__ = ["Estimand", "impute_trial"]


class Estimand(NamedTuple):
    """As `multiple_impute` is given them."""

    outcome: Any
    reference: Any
    strategy: Any


def impute_trial(
    table: Any, options: Options, seeds: list[int], estimand: Estimand, analysis: Any, where: Any
) -> tuple[Fills, pd.DataFrame]:
    """The fills of the outcome and its baseline covariates, and the traces of the covariates' chains."""
    by, strategy = _checked(table, options, *estimand)
    if strategy not in STRATEGIES:
        options = replace(options, exclude=[*listed_names(options.exclude), strategy])
    patients = Patients.of(table, options, estimand.outcome, where)
    labels, known = patients.labels_of(by), read_arms(table, by)
    if (labels == "").any():
        raise InputError(
            f"The patient in {row_name(patients.rows[labels == ''].min())} has no arm in {by!r}."
        )
    arms = np.unique(labels, return_inverse=True)[1]
    reference = known.labels[0 if estimand.reference is None else known.code_of(estimand.reference)]
    strategies = np.full(len(arms), strategy) if strategy in STRATEGIES else patients.labels_of(strategy)
    strategies = np.where(strategies == "", "mar", strategies)
    baseline = Baseline.of(patients, options, by, arms, analysis, bool((strategies == "mar").all()))
    if options.progress and options.predictors is None and analysis is None:
        named = listing(baseline.names) or "none"
        print(
            f"qstat: Baseline covariates: {named}. Choose others with `{option_name('predictors')}`.",
            file=sys.stderr,
        )
    covariates, trace = baseline.imputed(arms, options, seeds)
    matrices = baseline.matrices(covariates)
    draws = draw_outcomes(
        patients.outcomes,
        matrices if len(matrices) > 1 else matrices[0],
        labels,
        reference,
        strategies,
        len(seeds),
        scramble(seeds[0], 0),
        visits=patients.visits,
    )
    return _fills(baseline, covariates, draws, by), trace


def _checked(
    table: Any, options: Options, outcome: Any, reference: Any, strategy: Any
) -> tuple[Hashable, Any]:
    by = listed_names(options.by)
    if outcome is None or len(by) != 1:
        raise InputError(
            "A trial's `strategy` needs its repeated `outcome`, and that needs the arms' column as `by`."
        )
    if reference is None and strategy not in (None, "mar"):
        raise InputError("Name the arm that dropouts come to resemble as `reference`.")
    if strategy is None and reference is not None:
        raise InputError(f"Say how `reference` is to be used, with a `strategy`: {listing(STRATEGIES)}.")
    if strategy is not None and not (
        isinstance(strategy, Hashable) and strategy in (*STRATEGIES, *open_frame(table).names)
    ):
        raise unknown(
            "strategy, or column of strategies,", strategy if isinstance(strategy, str) else "…", STRATEGIES
        )
    ends = options.bounds if isinstance(options.bounds, Mapping) else {}
    has_expressions = any(
        isinstance(each, tuple | list) and list(each) != constant_ends(ends)[name]
        for name, each in ends.items()
    )
    if options.derived or options.only_if or options.censored or has_expressions:
        raise InputError(
            "A trial's outcome is drawn from a normal model, which keeps to no rule but numbers as `bounds`. "
            "Compute any column that follows from the outcome afterwards."
        )
    return by[0], "mar" if strategy is None else strategy


def _fills(baseline: Baseline, covariates: Floats, draws: Floats, by: Hashable) -> Fills:
    patients, m = baseline.patients, len(draws)
    schema, cells = patients.schema, np.zeros_like(patients.cells)
    owners = np.empty(len(cells), np.intp)
    owners[patients.rows] = np.arange(len(patients.rows))[:, None]
    values: list[Floats] = [np.empty((m, 0))] * len(schema.modelled)
    constants = dict(zip(baseline.columns, covariates.swapaxes(0, 1), strict=True))
    constants |= {
        j: patients.own(patients.values[j])[0][None] for j, c in enumerate(schema.modelled) if c.name == by
    }
    for j, own in constants.items():
        cells[:, j] = patients.cells[:, j]
        values[j] = np.broadcast_to(own[:, owners[cells[:, j]]], (m, int(cells[:, j].sum())))
    people, visits = np.nonzero(np.isnan(patients.outcomes))
    for j in np.unique(patients.columns).tolist():
        places = np.empty(len(cells), np.intp)
        own = np.flatnonzero(patients.columns[visits] == j)
        places[patients.rows[people[own], visits[own]]], cells[:, j] = own, patients.cells[:, j]
        values[j] = draws[:, places[cells[:, j]]]
    if left := [
        column.name
        for column, blank in zip(schema.modelled, (patients.cells & ~cells).T, strict=True)
        if blank.any()
    ]:
        warnings.warn(
            f"Only the outcome and its baseline covariates are filled, so {listing(left)} keep their blanks.",
            QstatWarning,
            stacklevel=4,
        )
    return Fills.of(schema, cells, [list(each) for each in zip(*values, strict=True)])
