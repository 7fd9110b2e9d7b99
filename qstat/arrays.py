"""Short names for the array types."""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Floats: TypeAlias = NDArray[np.floating[Any]]
Ints: TypeAlias = NDArray[np.integer[Any]]
Bools: TypeAlias = NDArray[np.bool_]
Whole: TypeAlias = int | np.integer[Any]
Seed: TypeAlias = int | np.random.Generator | np.random.RandomState | None
