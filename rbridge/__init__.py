"""R's comparison models as scikit-learn estimators, run by rpy2 in a worker process."""

from rbridge.base import REstimator
from rbridge.errors import RError, RMissingError, RTimeoutError
from rbridge.imputers import Mice, MiceRanger, MissForest
from rbridge.regressors import BART, DGLARS, Lasso2, MBoost, PoissonGLM, Ranger, TweedieGLM
from rbridge.session import last_seconds, stop, versions, worker_pid

__all__ = [
    "BART",
    "DGLARS",
    "Lasso2",
    "MBoost",
    "Mice",
    "MiceRanger",
    "MissForest",
    "PoissonGLM",
    "RError",
    "REstimator",
    "RMissingError",
    "RTimeoutError",
    "Ranger",
    "TweedieGLM",
    "last_seconds",
    "stop",
    "versions",
    "worker_pid",
]
