"""The ways to fit a chain. Code outside this package asks a learner to act, or reads its `Traits`."""

from qstat.imputation.engine.prepare import Prepared
from qstat.imputation.learners.base import Learner, Settings
from qstat.imputation.learners.grouped import Grouped
from qstat.imputation.learners.mice import MICE
from qstat.imputation.learners.missforest import MissForest
from qstat.imputation.learners.paper import PaperMICE, PaperMissForest
from qstat.imputation.options import Options, listed_names
from qstat.kernels import Threads

__all__ = ["LEARNERS", "Grouped", "Learner", "Settings", "learner_for"]

# By family and preset.
LEARNERS: dict[tuple[str, str], type[Learner]] = {
    ("missforest", "default"): MissForest,
    ("mice", "default"): MICE,
    ("missforest", "paper"): PaperMissForest,
    ("mice", "paper"): PaperMICE,
}


def learner_for(
    prepared: Prepared, options: Options, threads: Threads, *, for_new_rows: bool = False
) -> Learner | Grouped:
    """Either has `parts`: the learner of each group of `by`, or the one of the whole table."""
    kind = LEARNERS[options.family, options.preset]
    if listed_names(options.by):
        return Grouped(kind, prepared, options, threads, for_new_rows=for_new_rows)
    return kind(prepared, options, threads, for_new_rows=for_new_rows)
