"""`impute`: one call from a table with blanks to a filled one."""

from collections.abc import Hashable, Iterable, Mapping
from typing import Any

from qstat.api import dispatch
from qstat.arrays import Seed
from qstat.dpp.sampler import Sampler
from qstat.imputation.options import Options


def impute(
    table: Any,
    method: str = "detdpp-missforest",
    *,
    where: Any = None,
    preset: str = "default",
    effort: str = "fast",
    sampler: str | Sampler | None = None,
    exclude: Iterable[Hashable] | None = None,
    categorical: Iterable[Hashable] | None = None,
    na: Mapping[Any, Any] | None = None,
    bounds: Mapping[Any, Any] | None = None,
    derived: Mapping[Any, str] | None = None,
    only_if: Mapping[Any, Any] | None = None,
    censored: Iterable[Hashable] | None = None,
    predictors: Mapping[Any, Any] | None = None,
    by: Hashable | Iterable[Hashable] | None = None,
    find_rules: bool = True,
    clusters: Hashable | Iterable[Hashable] = "auto",
    time: Hashable | None = None,
    lookahead: bool | None = None,
    add_indicator: bool = False,
    n_estimators: int | None = None,
    max_iter: int | None = None,
    min_samples_leaf: int | None = None,
    n_donors: int | None = None,
    batch_size: int | None = None,
    max_rows: int | None = None,
    random_state: Seed = None,
    n_jobs: int | None = None,
    progress: bool = True,
    **unknown: Any,
) -> Any:
    """Fill the blanks of a table, and return a new table of the same kind.

    One filled table suits prediction and description. For standard errors and tests, use `multiple_impute`.

    Parameters
    ----------
    table : pandas, Polars or Dask DataFrame, or 2D array
        Numbers and categories are filled. Ids, dates and free text are carried through.
    method : {"detdpp-missforest", "dpp-missforest", "detdpp-mice", "dpp-mice"}
        MissForest fills with a prediction, and MICE with the value of a similar row. The det forms use no
        chance, so they give the same table every time.
    where : mask, or dict of masks by column, optional
        Only blanks where it is true are filled.
    preset : {"default", "paper"}
        "paper" is the algorithm of Kazdaghli et al., with its settings.
    effort : {"fast", "best"}
        "best" takes several times as long, and fills a few percent closer. Only MissForest has it.
    sampler : {"deterministic", "dpp", "uniform", "bootstrap"} or sampler object, optional
        How each tree's rows are picked, in place of the method's own way.
    exclude : list of column names, optional
        Columns that are neither filled nor used.
    categorical : list of column names, optional
        Columns whose numbers are codes.
    na : dict, optional
        Codes to treat as blanks, by column, such as ``{"weight": [999]}``.
    bounds : dict, optional
        The range of a column's fills, such as ``{"bmi": (10, 70)}``, in place of its observed range. None
        leaves an end at the observed one. An end may be an expression: ``{"diastolic": (40, "systolic")}``.
    derived : dict, optional
        Columns that others give by a formula, such as ``{"bmi": "weight / (height / 100)**2"}``.
    only_if : dict, optional
        Columns that apply only where a condition holds, such as ``{"cigarettes": "smoker == 'yes'"}``.
        Elsewhere they stay blank, or take a value given beside it: ``("smoker == 'yes'", 0)``. True says that
        a column applies to every row.
    censored : list of column names, optional
        Columns whose cells such as "<0.1" are replaced with a value beyond their limit. By default such cells
        inform the other fills, and stay as typed.
    predictors : dict, optional
        The only columns that a column's model reads, such as ``{"ldl": ["age", "hdl"]}``.
    by : column name or list of them, optional
        Each group, such as an arm of a trial, is filled by models fitted on its own rows.
    find_rules : bool
        Keep also to the formulas, orders and conditions that the observed rows show beyond chance.
    clusters : column name, list of names, "auto" or False
        The patient's id, where a patient has several rows, or that of a site. A list is outermost first, such
        as ``["site", "patient"]``. By default it is found from the table. False treats rows as independent.
    time : column name or False, optional
        When each row was recorded: numbers, dates, or labels such as "Week 2". By default it is found with the
        clusters. False says that a cluster's rows have no order.
    lookahead : bool, optional
        Whether later visits may fill earlier ones. By default they may here, and may not in the estimators.
    add_indicator : bool
        Append a column that marks the blanks of each column that has any.
    n_estimators : int, optional
        Trees for a column in a round.
    max_iter : int, optional
        The most rounds over the columns.
    min_samples_leaf : int, optional
        The fewest rows in a leaf.
    n_donors : int, optional
        The number of nearest rows that MICE draws from. MissForest refuses it.
    batch_size : int, optional
        Rows in each batch that the sampler picks from.
    max_rows : int, optional
        The most rows to learn from. By default it follows the size of the table.
    random_state : int or generator, optional
        Makes a random method repeat.
    n_jobs : int, optional
        Threads, by default every core. The result does not depend on it.
    progress : bool
        Show a bar once the work has lasted two seconds.
    **unknown
        Any other name is refused, with the nearest known one.

    Returns
    -------
    DataFrame or array
        `table` with its blanks filled. Its other cells, types and index are unchanged.

    Examples
    --------
    >>> import qstat
    >>> table = qstat.datasets.clinic()
    >>> filled = qstat.impute(table, exclude=["died", "years"])
    >>> bool(table["bmi"].isna().any()), bool(filled["bmi"].isna().any())
    (True, False)
    """
    options = Options.among(locals(), **unknown)
    model, filled = dispatch.fit(table, options, where=where, for_new_rows=False)
    return dispatch.marked(model, table, filled) if add_indicator else filled
