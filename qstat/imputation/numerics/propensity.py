"""Weights that lean a regression towards the rows that resemble those to be filled.

No model fits a real table everywhere. Blanks often lie to one side of it, and there the fit matters most.
"""

import numpy as np

from qstat.arrays import Bools, Floats

_LEAST_Z = 3.5
_LEAN = 0.35  # 1 would weight by the odds of a blank, and leave few rows that count.
_MOST_LOG_ODDS = 2.0


def leaning_weights(complete: Floats, blank: Bools) -> Floats:
    """(rows,), with a mean of 1 where not `blank`. `complete` has the centred dimensions that no row lacks."""
    n_rows, share = len(blank), blank.mean()
    sums = blank.astype(np.float32) @ complete
    telling = sums**2 > _LEAST_Z**2 * share * (1 - share) * np.einsum("ij,ij->j", complete, complete) + 1e-3
    if not telling.any():
        return np.ones(n_rows)
    # Linear discriminant analysis gives the log odds of a blank.
    features = complete[:, telling].astype(np.float64)
    covariance = features.T @ features / n_rows + 0.05 * np.eye(features.shape[1])
    log_odds = features @ np.linalg.solve(covariance, sums[telling] / (n_rows * share * (1 - share)))
    weights = np.exp(_LEAN * np.clip(log_odds, -_MOST_LOG_ODDS, _MOST_LOG_ODDS))
    return weights / weights[~blank].mean()
