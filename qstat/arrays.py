"""Short names for the array types."""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Floats: TypeAlias = NDArray[np.floating[Any]]
Ints: TypeAlias = NDArray[np.integer[Any]]
Bools: TypeAlias = NDArray[np.bool_]
Whole: TypeAlias = int | np.integer[Any]
Seed: TypeAlias = int | np.random.Generator | np.random.RandomState | None


def with_quiet_blanks(values: Floats) -> Floats:
    """A copy whose blanks are NumPy's own NaN. R's NA is a signalling one, which `nanmax` and `fmin` do not skip."""
    return np.where(np.isnan(values), np.nan, values)
