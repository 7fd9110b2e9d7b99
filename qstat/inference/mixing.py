"""Whether chains have mixed: split R-hat on the mean of each column's fills."""

import numpy as np
import pandas as pd
from scipy.special import fdtri

# Chains are a few rounds long, so R-hat runs high and is noisy. A column is named only if it is surely above this.
_LIMIT, _FALSE_ALARMS = 1.3, 0.05


def rhat_table(trace: pd.DataFrame) -> pd.DataFrame:
    """The first round is warm-up. R-hat needs four more, and is NaN without them."""
    names = pd.Index(trace["column"].unique(), name="column", tupleize_cols=False)
    rhat, mixed = np.full(len(names), np.nan), np.ones(len(names), dtype=bool)
    n_chains, n_rounds = trace["chain"].nunique(), trace["round"].nunique()
    if (half := (n_rounds - 1) // 2) >= 2:
        means = trace["fill_mean"].to_numpy().reshape(n_chains, n_rounds, len(names))
        halves = means[:, -2 * half :].reshape(2 * n_chains, half, len(names))
        within, between = halves.var(axis=1, ddof=1).mean(axis=0), halves.mean(axis=1).var(axis=0, ddof=1)
        ratio = np.divide(between, within, out=np.where(between > 0, np.inf, 1 / half), where=within > 0)
        chance = fdtri(len(halves) - 1, len(halves) * (half - 1), 1 - _FALSE_ALARMS / len(names))
        rhat, mixed = np.sqrt(1 - 1 / half + ratio), np.sqrt(1 - 1 / half + ratio / chance) <= _LIMIT
    return pd.DataFrame({"rhat": rhat, "mixed": mixed}, names)
