"""The mean and SD of a column's fills, for the trace of a chain."""

import numpy as np

from qstat.arrays import Bools, Floats, Ints
from qstat.kernels import brief_kernel


@brief_kernel
def trace_fills(coded: Floats, blank: Bools, starts: Ints, columns: Ints, means: Floats, sds: Floats) -> None:
    """Write those of `columns`, on each one's first dimension."""
    for column in columns:
        count, total, squares = 0, 0.0, 0.0
        for row in range(len(coded)):
            value = np.float64(coded[row, starts[column]]) * blank[column, row]
            count, total, squares = count + blank[column, row], total + value, squares + value * value
        if count:
            means[column] = total / count
            sds[column] = np.sqrt(max(squares / count - (total / count) ** 2, 0))
