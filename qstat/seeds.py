"""From a user's `random_state` to a generator."""

import numpy as np

from qstat.arrays import Seed
from qstat.errors import InputError
from qstat.wording import literal, option_name


def generator(random_state: Seed) -> np.random.Generator:
    try:
        return np.random.default_rng(random_state)
    except (TypeError, ValueError):
        allowed = f"{literal(None)}, a generator or a whole number from 0"
        raise InputError(f"{option_name('random_state')} must be {allowed}, not {random_state!r}.") from None
