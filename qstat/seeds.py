"""From a user's `random_state` to a generator."""

import numpy as np

from qstat.arrays import Seed
from qstat.errors import InputError


def generator(random_state: Seed) -> np.random.Generator:
    try:
        return np.random.default_rng(random_state)
    except (TypeError, ValueError):
        raise InputError(
            f"random_state must be None, a generator or a whole number from 0, not {random_state!r}."
        ) from None
