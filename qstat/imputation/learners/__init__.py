"""The three ways to fit one column in one round. The chain calls them alike."""

from qstat.dpp.sampler import Sampler
from qstat.imputation.learners.base import Learner, Lesson, Training
from qstat.imputation.learners.drawing import DrawingLearner
from qstat.imputation.learners.paper import PaperLearner
from qstat.imputation.learners.refining import LEAST_GAIN, RefiningLearner

__all__ = ["LEAST_GAIN", "Learner", "Lesson", "Training", "learner_for"]


def learner_for(training: Training, sampler: Sampler | None) -> Learner:
    if training.settings.paper:
        return PaperLearner(training, sampler)
    return (DrawingLearner if training.settings.draws else RefiningLearner)(training, sampler)
