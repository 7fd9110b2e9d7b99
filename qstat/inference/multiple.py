"""Multiple imputation: independent DPP-MICE chains over one table."""

import warnings
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, overload

import numpy as np
import pandas as pd
from joblib import Parallel, delayed

from qstat.arrays import Bools, Floats
from qstat.dpp.classical import as_sampler
from qstat.dpp.sampler import Sampler
from qstat.dpp.subsets import announced, root_seed, uses_chance
from qstat.errors import InputError, QstatWarning, check_count, unknown
from qstat.hashing import scramble
from qstat.imputation import diagnostics
from qstat.imputation.chain import run_chain
from qstat.imputation.learners import Training, learner_for
from qstat.imputation.methods import recipe_for
from qstat.imputation.model import Recipe, cells_to_fill, is_partitioned, write_fills
from qstat.imputation.training_rows import Sample
from qstat.inference import mixing
from qstat.inference.shifting import cells_to_shift, shift_tables
from qstat.kernels import threads
from qstat.progress import progress_bar
from qstat.tables import Schema
from qstat.tables.column import listing, picked
from qstat.wording import option_name

_ROWS_FOR_THREADS = 1200  # Below this a step is mostly Python, and threads only wait for each other.


@dataclass(frozen=True, eq=False, repr=False)
class Imputations(Sequence[Any]):
    """m filled tables of the input's kind. Fit one model on each, and give the results to `qstat.pool`."""

    tables: list[Any]
    original: Any
    schema: Schema
    cells: Bools  # (rows, modelled columns): those that were filled
    bounded: frozenset[Hashable]  # the columns whose range the user gave
    trace: pd.DataFrame  # a row a chain, round and column

    def __len__(self) -> int:
        return len(self.tables)

    @overload
    def __getitem__(self, index: int) -> Any: ...
    @overload
    def __getitem__(self, index: slice) -> list[Any]: ...
    def __getitem__(self, index: int | slice) -> Any:
        return self.tables[index]

    def __repr__(self) -> str:
        n_columns = np.count_nonzero(self.cells.any(axis=0))
        return f"<{len(self)} imputations of {np.count_nonzero(self.cells):,} blanks in {n_columns} columns>"

    @property
    def rhat(self) -> pd.DataFrame:
        """Each column's split R-hat for the mean of its fills, and whether its chains count as mixed."""
        return mixing.rhat_table(self.trace)

    def plot_trace(self, columns: Sequence[Hashable] | None = None) -> Any:
        """A matplotlib figure of each chain's fills by round. By default, the six columns that mix worst."""
        from qstat.report.chains import plot_trace

        known = self.rhat["rhat"].sort_values(ascending=False).index.tolist()
        for name in columns or ():
            if name not in known:
                raise unknown("imputed column", name, known)
        return plot_trace(self.trace, self.rhat, list(columns or known[:6]))

    def to_long(self) -> pd.DataFrame:
        """The tables stacked for `mice::as.mids`: `.imp` is 0 for the original, and `.id` counts rows from 1."""
        frames = [
            pd.DataFrame(t.to_pandas() if hasattr(t, "to_pandas") else t) for t in (self.original, *self)
        ]
        if taken := {".imp", ".id"} & set(frames[0].columns):
            raise InputError(
                f"The long format adds columns .imp and .id, and the table has {listing(taken)}."
            )
        # An index that holds ids is kept.
        long = pd.concat(frames, ignore_index=frames[0].index.equals(pd.RangeIndex(len(self.cells))))
        long.insert(0, ".imp", np.repeat(np.arange(len(frames)), len(self.cells)))
        long.insert(1, ".id", np.tile(np.arange(1, len(self.cells) + 1), len(frames)))
        return long

    def shifted(self, shift: Mapping[Hashable, float], *, rows: Any = None) -> "Imputations":
        """These imputations with a constant added to the fills of chosen columns, in `rows` if given.

        Shifted fills may leave the observed range, but not `bounds`. In a two-level column, a shift of 0.2
        moves a fifth of the fills at the first level to the second, and −0.2 does the reverse.
        """
        return replace(self, tables=shift_tables(self, shift, rows))


def multiple_impute(
    table: Any,
    m: int = 20,
    *,
    method: str = "dpp-mice",
    where: Any = None,
    shift: Mapping[Hashable, float] | None = None,
    **options: Any,
) -> Imputations:
    """Fill a table m times, with draws that carry the uncertainty of the fills, for pooled inference.

    Keep the outcome of the analysis in the table. `shift` is as in `Imputations.shifted`, and the other
    options are those of `qstat.impute`, such as `exclude`, `max_iter`, `random_state` and `n_jobs`.
    """
    if is_partitioned(table):
        raise InputError("Multiple imputation needs the table in memory: call `.compute()` on it first.")
    recipe = recipe_for(method, **options)
    sampler = as_sampler(recipe.sampler)
    _refuse_single_fills(recipe, sampler)
    seed, schema = root_seed(sampler, recipe.random_state), recipe.schema_of(table)
    matrix = schema.encode(table)
    cells, blank = cells_to_fill(schema, table, matrix, where), np.isnan(matrix)
    cells_to_shift(schema, cells, shift or {})  # A bad shift is refused before the work.
    # Chains that learned from a sample of the rows would overstate the doubt, so all rows train.
    settings = replace(recipe.settings, max_rows=len(matrix))
    if recipe.settings.max_rows is not None:
        raise InputError("Multiple imputation learns from every row, so it takes no `max_rows`.")
    targets = np.flatnonzero(blank.any(axis=0)).tolist()
    if len(targets) == 1:  # Its predictors never change, so further rounds would only redraw it.
        settings = replace(settings, max_iter=1)
    seeds = [scramble(seed, chain) for chain in range(check_count("m", m, 2))]
    untouched, tables, traces = np.zeros_like(cells), [], []
    original = schema.restore(table, picked(matrix, untouched), untouched)
    with threads(recipe.n_jobs) as pool:
        sample = Sample.of(matrix, settings)
        training = Training.of(settings, schema, sample.columns_of(matrix), pool)
        together = sampler is None or sampler.concurrent
        parallel = Parallel(
            pool.count if together and len(matrix) >= _ROWS_FOR_THREADS else 1,
            prefer="threads",
            require=None if together else "sharedmem",
            return_as="generator",
        )
        with (
            announced(sampler, learner_for(training, sampler).plans(targets), repeats=m),
            progress_bar(m, "Imputing", shown=recipe.progress) as bar,
        ):
            for filled, rounds in parallel(delayed(_one_chain)(training, sampler, targets, s) for s in seeds):
                fills = picked(sample.in_table_order(filled), cells)
                tables.append(write_fills(schema, table, fills, cells, warn=False))
                traces.append(rounds)
                bar.update()
    trace = diagnostics.chain_traces(schema, training.coding, traces)
    imputations = Imputations(tables, original, schema, cells, frozenset(recipe.bounds or ()), trace)
    if slow := [name for name, mixed in imputations.rhat["mixed"].items() if not mixed]:
        warnings.warn(
            f"The chains have not mixed for {listing(slow)}: their fills still depend on earlier rounds. "
            f"Raise {option_name('max_iter')} above {settings.max_iter}, "
            "or drop a column that others nearly determine.",
            QstatWarning,
            stacklevel=2,
        )
    return imputations.shifted(shift) if shift else imputations


def _refuse_single_fills(recipe: Recipe, sampler: Sampler | None) -> None:
    if not uses_chance(sampler):
        reason = "A deterministic imputer gives the same table every time"
    elif not recipe.settings.draws:
        reason = "MissForest fills with predictions, which vary far less than the true values"
    else:
        return
    raise InputError(
        f"{reason}, so its imputations would not show the uncertainty of the fills, and pooled intervals "
        "would be too narrow. Use the method dpp-mice."
    )


def _one_chain(
    training: Training, sampler: Sampler | None, targets: list[int], seed: int
) -> tuple[Floats, Floats]:
    with threads(1) as pool:
        run = run_chain(learner_for(training, sampler), targets, seed, pool, lambda steps: None, keep=False)
    return run.filling.result(), run.trace
