"""Our methods beside R's and any others, on the user's own table."""

from qstat.compare.comparison import Comparison
from qstat.compare.imputers import compare_imputers, timed_fill
from qstat.compare.masking import Hidden, hide
from qstat.compare.regressors import compare_regressors
from qstat.compare.scores import energy_distance, rmse, wrong_categories

__all__ = [
    "Comparison",
    "Hidden",
    "compare_imputers",
    "compare_regressors",
    "energy_distance",
    "hide",
    "rmse",
    "timed_fill",
    "wrong_categories",
]
