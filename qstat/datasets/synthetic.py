"""The imputation paper's synthetic table."""

import pandas as pd


def synthetic(n_rows: int = 2000, n_features: int = 25, random_state: int | None = 0) -> pd.DataFrame:
    """A complete table of informative features x1, x2, … and a 0/1 `outcome`, from `make_classification`."""
    from sklearn.datasets import make_classification

    features, outcome = make_classification(
        n_rows, n_features, n_informative=n_features, n_redundant=0, random_state=random_state
    )
    return pd.DataFrame(features, columns=[f"x{i + 1}" for i in range(n_features)]).assign(outcome=outcome)
