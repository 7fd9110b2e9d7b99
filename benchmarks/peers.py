"""miceforest, at its defaults and with mice's five rounds, behind the interface of the other imputers."""

from typing import Any

import miceforest
import pandas as pd


def miceforest_kernel(table: pd.DataFrame, threads: int, m: int = 1, *, for_new_rows: bool = False) -> Any:
    # Its default matching fails on a level with probability 0. The quicker "fast" differs for categories only.
    has_levels = any(column.nunique() > 2 for _, column in table.select_dtypes("category").items())
    kernel = miceforest.ImputationKernel(
        _plain_names(table),
        num_datasets=m,
        variable_schema=list(_plain_names(table)) if for_new_rows else None,
        save_all_iterations_data=for_new_rows,
        mean_match_strategy="fast" if has_levels else "normal",
        random_state=0,
    )
    kernel.mice(5, num_threads=threads)
    return kernel


def miceforest_tables(table: pd.DataFrame, threads: int, m: int = 1) -> list[pd.DataFrame]:
    kernel = miceforest_kernel(table, threads, m)
    return [kernel.complete_data(number).set_axis(table.columns, axis=1) for number in range(m)]


def miceforest_new_rows(kernel: Any, table: pd.DataFrame) -> pd.DataFrame:
    return kernel.impute_new_data(_plain_names(table), random_state=0).complete_data(0)


def _plain_names(table: pd.DataFrame) -> pd.DataFrame:
    return table.set_axis([f"v{j}" for j in range(table.shape[1])], axis=1).reset_index(drop=True)
