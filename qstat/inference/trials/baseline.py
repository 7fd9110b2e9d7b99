"""The baseline covariates of a trial: which they are, their own blanks, and their matrix."""

from collections.abc import Hashable
from dataclasses import dataclass, fields, replace
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy.special import chdtrc

from qstat.arrays import Floats, Ints
from qstat.errors import InputError
from qstat.imputation.engine.prepare import prepare
from qstat.imputation.learners import Settings
from qstat.imputation.options import Options
from qstat.imputation.rules.predictors import chosen_predictors
from qstat.inference.chains import run_chains
from qstat.inference.trials.patients import Patients
from qstat.tables.column import listing
from qstat.wording import rule_setting

_BY_CHANCE = 1e-5
_TELLS_DROPOUT = 0.4  # of its variance
_TRACED = ["chain", "round", "column", "oob_error", "fill_mean", "fill_sd"]
_SETTINGS = ("method", "preset", "sampler", "n_jobs", "progress", *(each.name for each in fields(Settings)))


@dataclass(frozen=True)
class Baseline:
    patients: Patients
    columns: list[int]
    stated: Any = None  # the design of an analysis, if it has terms of these columns alone

    @classmethod
    def of(
        cls, patients: Patients, options: Options, by: Hashable, arms: Ints, analysis: Any, is_mar: bool
    ) -> Self:
        modelled = patients.schema.modelled
        apart = {j for j, column in enumerate(modelled) if column.name in (by, patients.time)}
        named = chosen_predictors(patients.schema, options)
        if others := named.keys() - set(patients.columns):
            raise InputError(
                f"With `outcome`, `predictors` is for it alone, not {listing(modelled[j].name for j in others)}."
            )
        columns, stated = {j for each in named.values() for j in each}, None
        if analysis is not None:
            used, stated = _stated_terms(patients, analysis, by, is_mar)
            columns |= used
        if not named and analysis is None:
            columns = {j for j in range(len(modelled)) if _is_constant(patients, j)}
        kept = sorted(columns - apart - set(patients.columns))
        for j in kept:
            if patients.own(patients.values[j])[1].any():
                raise InputError(
                    f"Column {modelled[j].name!r} varies within a patient, so it is no baseline covariate."
                )
        if not named and analysis is None:
            _refuse_later_columns(patients, kept, arms)
        return cls(patients, kept, stated)

    @property
    def names(self) -> list[Hashable]:
        return [self.patients.schema.modelled[j].name for j in self.columns]

    def imputed(self, arms: Ints, options: Options, seeds: list[int]) -> tuple[Floats, pd.DataFrame]:
        """(imputations, columns, patients), with one imputation if there is no blank, and the chains' traces."""
        patients, n_columns = self.patients, len(self.columns)
        values = np.array([patients.own(patients.values[j])[0] for j in self.columns]).reshape(
            n_columns, len(arms)
        )
        if not np.isnan(values).any():
            return values[None], pd.DataFrame(columns=_TRACED, dtype=float)
        # The outcomes inform these fills. Their own fills here are at random, and are dropped.
        table = np.column_stack([*values, patients.outcomes, arms])
        own = [patients.schema.modelled[j] for j in (*self.columns, *patients.columns)]
        settings = {name: getattr(options, name) for name in _SETTINGS}
        settings |= {"clusters": False, "na": {j: [] for j in range(table.shape[1])}}
        settings["bounds"] = {
            j: (column.low, column.high) for j, column in enumerate(own) if not column.levels
        }
        settings["categorical"] = [j for j in range(table.shape[1]) if j not in settings["bounds"]]
        flat = Options(**settings)
        prepared = prepare(table, flat, lambda n_rows, _: n_rows, for_pooling=True)
        # No rule that these rows suggest may leave a covariate blank.
        fills, trace = run_chains(replace(prepared, rules=None), flat, seeds)
        filled = np.tile(values, (len(seeds), 1, 1))
        for j in range(n_columns):
            filled[:, j, fills.cells[:, j]] = fills.values[j]
        trace = trace[trace["column"] < n_columns]
        return filled, trace.assign(column=[self.names[j] for j in trace["column"]]).reset_index(drop=True)

    def matrices(self, imputed: Floats) -> Floats:
        """(imputations, patients, terms)."""
        parts: list[Any] = [np.empty((len(imputed), imputed.shape[2], 0))]
        for place, j in enumerate(self.columns):
            values, n_levels = imputed[:, place, :, None], len(self.patients.schema.modelled[j].levels)
            parts.append(values == np.arange(1, n_levels) if n_levels else values)
        if self.stated:
            from qstat.inference.compatible.analysis import EncodedColumns

            known = {j: self.patients.own(values)[0] for j, values in enumerate(self.patients.values)}
            tables = (known | dict(zip(self.columns, each, strict=True)) for each in imputed)
            schema, n_patients = self.patients.schema, imputed.shape[2]
            parts.append(
                np.array(
                    [self.stated.matrix(EncodedColumns(schema, t, n_patients)).toarray() for t in tables]
                )
            )
        return np.concatenate(parts, axis=2, dtype=float)


def _is_constant(patients: Patients, column: int) -> bool:
    """A column that is noted at one visit only counts if that is the first."""
    own, varies = patients.own(patients.values[column])
    n_at_first = np.isfinite(patients.values[column, patients.rows[:, 0]]).sum()
    return not varies.any() and 2 * n_at_first >= np.isfinite(own).sum()


def _stated_terms(patients: Patients, formula: Any, by: Hashable, is_mar: bool) -> tuple[set[int], Any]:
    """The columns of an analysis, and its terms that are the same at every visit."""
    from qstat.inference.compatible.analysis import read_analysis

    analysis = read_analysis(patients.schema, patients.values, formula, None)
    design, columns, names = (
        analysis.design,
        analysis.example,
        [column.name for column in patients.schema.modelled],
    )
    if design is None or analysis.family == "cox" or analysis.outcomes[0] not in patients.columns:
        raise InputError(f"With `outcome`, `analysis` is a model of that outcome, and {formula!r} is not.")
    kept, apart = [], {by, patients.time, *(names[j] for j in patients.columns)}
    for place, block in enumerate(design.blocks):
        used = {names[j] for j in columns.used_by(design.factors[i] for i, _ in block)}
        if by in used and used - apart and (not is_mar or patients.time in used):
            raise InputError(
                f"These strategies give an arm one effect at each visit, whatever {listing(used - apart)} is. "
                "Impute each subgroup by itself."
            )
        first = design.factors[block[0][0]]
        is_plain = (
            len(block) == 1 and first.tree[0] == "column" and first.kind == "number"
        )  # It is there already.
        if used - apart and not used & (apart - {by}) and not is_plain:
            kept.append(place)
    part = replace(design, blocks=[design.blocks[b] for b in kept], terms=[design.terms[b] for b in kept])
    return set(columns.used_by(design.factors)), part if kept else None


def _refuse_later_columns(patients: Patients, columns: list[int], arms: Ints) -> None:
    """What is measured after randomisation would take up the effect of the arm, or of dropping out."""
    left, later, modelled = np.isnan(patients.outcomes[:, -1]).astype(np.intp), [], patients.schema.modelled
    for j in columns:
        own = patients.own(patients.values[j])[0]
        seen = ~np.isnan(own)
        values = own[seen, None] == np.unique(own[seen]) if modelled[j].levels else own[seen, None]
        by_arm, degrees = _explained(values, arms[seen]), max(values.shape[1] - 1, 1) * arms.max()
        by_dropout = max(_explained(values, left[seen]), _explained(seen[:, None], left))
        is_beyond_chance = chdtrc(max(values.shape[1] - 1, 1), by_dropout * len(own)) < 100 * _BY_CHANCE
        if chdtrc(degrees, by_arm * seen.sum()) < _BY_CHANCE or (
            by_dropout > _TELLS_DROPOUT and is_beyond_chance
        ):
            later.append(modelled[j].name)
    if later:
        sound = [modelled[j].name for j in columns if modelled[j].name not in later]
        raise InputError(
            f"{listing(later)} follows the arm or dropout too closely to pass for a baseline covariate. Name the "
            f"baseline covariates, as in {rule_setting('predictors', modelled[patients.columns[-1]].name, sound)}."
        )


def _explained(values: Any, groups: Ints) -> float:
    """The share of the groups' variance that a regression on `values` explains, summed over their contrasts."""
    bases = []
    for matrix in (values.astype(float), np.equal.outer(groups, np.unique(groups)).astype(float)):
        axes, sizes, _ = np.linalg.svd(matrix - matrix.mean(axis=0), full_matrices=False)
        bases.append(axes[:, sizes > 1e-9 * np.abs(matrix).max()])
    return float(np.square(bases[0].T @ bases[1]).sum())
