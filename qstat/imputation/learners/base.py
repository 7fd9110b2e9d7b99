"""What the chain asks of a learner, and what every learner is given."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from qstat.arrays import Floats
from qstat.dpp.sampler import Sampler
from qstat.dpp.subsets import Batching, uses_chance
from qstat.imputation.coding import Coding, fit_coding
from qstat.imputation.donors import Donors
from qstat.imputation.filling import Filling, Link, Rows, coded_rows
from qstat.imputation.settings import Settings
from qstat.imputation.start import Started, gaussian_start, mean_start
from qstat.imputation.sweeps import Step
from qstat.kernels import Threads
from qstat.tables import Schema


@dataclass(frozen=True)
class Training:
    """The training rows in content order, and what all chains over them share."""

    settings: Settings
    rows: Rows
    coding: Coding
    started: Started

    @classmethod
    def of(cls, settings: Settings, schema: Schema, columns: Floats, threads: Threads) -> "Training":
        n_levels = np.array([len(column.levels) for column in schema.modelled], np.int64)
        coding = fit_coding(columns, n_levels, plain=settings.paper)
        rows, coded = Rows.of(settings, coding, columns), coded_rows(coding, columns)
        if settings.paper:
            return cls(settings, rows, coding, mean_start(coded, coding))
        return cls(
            settings, rows, coding, gaussian_start(coded, coding, threads, for_hiding=settings.refines)
        )


class Lesson(NamedTuple):
    step: Step
    donors: Donors | None
    error: float  # out of bag, over that of a mean fill
    settled: bool  # Another round would gain too little.


class Learner(ABC):
    def __init__(self, training: Training, sampler: Sampler | None) -> None:
        self.training, self.sampler = training, sampler
        self.settings, self.coding = training.settings, training.coding
        self.n_dims = int(self.coding.starts[-1])
        self.uses_chance = uses_chance(sampler)

    @abstractmethod
    def plans(self, targets: list[int]) -> list[Batching]:
        """Every picking of rows that a chain over `targets` makes."""

    @abstractmethod
    def begin(self, seed: int, threads: Threads) -> None:
        """Prepare a new chain."""

    @abstractmethod
    def learn(
        self, filling: Filling, links: list[Link], column: int, seed: int, threads: Threads
    ) -> Lesson: ...
