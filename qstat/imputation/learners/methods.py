"""The columns that MICE draws in a way of their own, as with mice's `method` for each column."""

from collections.abc import Callable, Sequence

from qstat.imputation.engine.prepare import Prepared
from qstat.imputation.learners.base import ColumnMethod, Learner
from qstat.imputation.learners.multilevel import multilevel_methods
from qstat.imputation.options import Options

# Each gives the methods of the columns that it serves. A later one has the last word on a column.
_PROVIDERS: Sequence[Callable[[Learner, Prepared, Options], dict[int, ColumnMethod]]] = (multilevel_methods,)


def column_methods(learner: Learner, prepared: Prepared, options: Options) -> dict[int, ColumnMethod]:
    return {
        column: method
        for provide in _PROVIDERS
        for column, method in provide(learner, prepared, options).items()
    }
