"""The imputation paper's synthetic table."""

import pandas as pd


def synthetic(n_rows: int = 2000, n_features: int = 25, random_state: int | None = 0) -> pd.DataFrame:
    """The imputation paper's kind of simulated table, from scikit-learn's `make_classification`.

    Parameters
    ----------
    n_rows : int, default 2000
        The number of rows.
    n_features : int, default 25
        The number of features, all of which inform the outcome.
    random_state : int, default 0
        The same value gives the same table.

    Returns
    -------
    DataFrame
        The features `x1`, `x2`, … and a 0/1 `outcome`, with no blanks.

    Examples
    --------
    >>> import qstat
    >>> list(qstat.datasets.synthetic(50, 3))
    ['x1', 'x2', 'x3', 'outcome']
    """
    from sklearn.datasets import make_classification

    features, outcome = make_classification(
        n_rows, n_features, n_informative=n_features, n_redundant=0, random_state=random_state
    )
    return pd.DataFrame(features, columns=[f"x{i + 1}" for i in range(n_features)]).assign(outcome=outcome)
