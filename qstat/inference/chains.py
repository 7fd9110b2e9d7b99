"""Independent MICE chains over one table, side by side."""

from dataclasses import replace
from typing import Any

import pandas as pd
from joblib import Parallel, delayed

from qstat.arrays import Floats
from qstat.dpp.subsets import announced
from qstat.imputation import diagnostics
from qstat.imputation.engine.chain import Trace
from qstat.imputation.engine.prepare import Prepared
from qstat.imputation.fills import Fills
from qstat.imputation.learners import Grouped, Learner, learner_for
from qstat.imputation.options import Options
from qstat.kernels import threads
from qstat.progress import progress_bar

_ROWS_FOR_THREADS = 800  # Below this a step is mostly Python, and threads only wait for each other.


def run_chains(
    prepared: Prepared, options: Options, seeds: list[int], analysis: Any = None, survival: Any = None
) -> tuple[Fills, pd.DataFrame]:
    """A chain for each seed: their fills, and their traces."""
    schema, targets = prepared.schema, prepared.incomplete
    is_stated = analysis is not None or survival is not None
    # A lone column's predictors never change, so further rounds would only redraw it.
    if len(targets) == 1 and not (is_stated or prepared.table.limits):
        options = replace(options, max_iter=1)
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
    return fills, diagnostics.chain_traces(schema, learner.coding, traces)


def _one_chain(learner: Learner | Grouped, targets: list[int], seed: int) -> tuple[Floats, Trace]:
    with threads(1) as pool:
        run = learner.run(targets, seed, pool, lambda steps: None, keep=False)
    return run.values, run.trace
