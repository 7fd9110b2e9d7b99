"""Simulated tables of any size, and five of odd shapes. None had a part in choosing the defaults."""

from typing import NamedTuple

import numpy as np
import pandas as pd

_RARE_SHARE = 0.01


def cohort(n_rows: int, n_columns: int, seed: int = 0) -> tuple[np.ndarray, np.ndarray]:
    """Noisy, bent readings of six hidden traits, and which rows are of a rare group that reads otherwise."""
    model, rng = np.random.default_rng(0), np.random.default_rng(seed + 1)
    loadings, rare_loadings = model.normal(size=(2, 6, n_columns)) / np.sqrt(6)
    traits, rare = rng.normal(size=(n_rows, 6)), rng.random(n_rows) < _RARE_SHARE
    table = traits @ loadings
    table[rare] = traits[rare] @ rare_loadings + model.normal(size=n_columns)
    table[:, 1::3], table[:, 2::3] = np.exp(table[:, 1::3] / 2), np.abs(table[:, 2::3])
    table += rng.normal(0, 0.25, table.shape)
    return table, rare


class Shape(NamedTuple):
    n_rows: int
    n_columns: int
    blank_share: float = 0.2
    zero_share: float = 0.0  # Features that take no blanks get a sparse table as zeros.
    n_categories: int = 0

    def table(self, seed: int) -> pd.DataFrame:
        table = pd.DataFrame(cohort(self.n_rows, self.n_columns, seed)[0].round(3)).add_prefix("x")
        for j, name in enumerate(table.columns[: self.n_categories]):
            levels = pd.qcut(table[name], (3, 6, 12)[j % 3], labels=False)
            table[name] = levels.map("level {}".format).astype("category")
        return table

    def with_outcome(self, seed: int) -> pd.DataFrame:
        """A complete table, and a count `y` whose mean levels off."""
        table, rng = self.table(seed), np.random.default_rng(seed)
        if self.zero_share:
            table = table.mask(rng.random(table.shape) < self.zero_share, 0.0)
        signal = table.iloc[:, -3:].to_numpy() @ [1.0, -1.0, 0.5]
        return table.assign(y=rng.poisson(6 / (1 + np.exp(-2 * (signal - signal.mean())))))


SHAPES = {
    "small": Shape(80, 8),
    "tall": Shape(30_000, 6),
    "wide": Shape(200, 250),
    "sparse": Shape(2000, 40, blank_share=0.7, zero_share=0.7),
    "categories": Shape(1500, 16, n_categories=12),
}
