"""Row sampling for R."""

import numpy as np

from qstat.arrays import Floats
from qstat.dpp.classical import as_sampler
from qstat.errors import InputError
from qstat.from_r.values import Fields, options_of


def sample(matrix: Floats, options: Fields) -> np.ndarray:
    """Row numbers from 1, a row a draw."""
    chosen = options_of(options)
    sampler = as_sampler(chosen.pop("sampler"))
    if sampler is None:
        raise InputError("The bootstrap picks no subset of k rows. Use sample() for it.")
    return (sampler.sample(matrix, **chosen) + 1).astype(np.int32)


def check(options: Fields) -> None:
    """Raise now what a sampler's settings would raise at its first use."""
    options_of(options)
