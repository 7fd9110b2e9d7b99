"""One result from the same analysis of each imputation."""

from qstat.inference.pooling.coefficients import pool
from qstat.inference.pooling.predictions import pool_predictions
from qstat.inference.pooling.wald import pool_wald

__all__ = ["pool", "pool_predictions", "pool_wald"]
