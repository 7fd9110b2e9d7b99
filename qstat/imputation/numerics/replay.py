"""Taking a column's training rows through an earlier round of MissForest, as its blank rows went."""

import numpy as np

from qstat.arrays import Floats, Ints
from qstat.imputation.numerics.column_models import PackedModels, predict
from qstat.kernels import kernel

_REPLAYED = 8  # columns


@kernel
def replay(
    models: PackedModels, closeness: Floats, starts: Ints, cases: Ints, rows: Ints, column: int, oob: Floats,
    masked: Floats,
) -> None:  # fmt: skip
    """Apply to `masked` the models of the columns closest to `column`, and give it its out-of-bag predictions."""
    chosen, count = np.empty(_REPLAYED, np.int64), 0
    their_cases = np.empty((len(cases), len(rows)), np.uint8)
    while count < _REPLAYED:
        model = 0
        for other in range(len(closeness)):
            model = other if closeness[other] > closeness[model] else model
        if closeness[model] <= 0:
            break
        chosen[count], closeness[model], count = model, 0, count + 1
        for i, row in enumerate(rows):
            their_cases[models.columns[model], i] = cases[models.columns[model], row]
    predict(models, chosen[:count], starts, their_cases, masked, masked)
    for i in range(len(rows)):
        for k in range(oob.shape[1]):
            masked[i, starts[column] + k] = oob[i, k]
