"""The ways to fit a chain. Code outside this package asks a learner to act, never which one it is."""

from qstat.imputation.learners.base import Learner, Settings
from qstat.imputation.learners.mice import MICE
from qstat.imputation.learners.missforest import MissForest
from qstat.imputation.learners.paper import PaperMICE, PaperMissForest

__all__ = ["LEARNERS", "Learner", "Settings"]

# By family and preset.
LEARNERS: dict[tuple[str, str], type[Learner]] = {
    ("missforest", "default"): MissForest,
    ("mice", "default"): MICE,
    ("missforest", "paper"): PaperMissForest,
    ("mice", "paper"): PaperMICE,
}
