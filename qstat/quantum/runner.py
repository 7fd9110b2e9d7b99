"""The seam between the sampler and whatever runs its circuits: angles in, measured bits out."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np

from qstat.arrays import Bools, Floats, Ints
from qstat.dpp import Workload
from qstat.errors import QstatError
from qstat.quantum.layout import Layout


class QuantumRunError(QstatError, RuntimeError):
    """A job failed, or its shots cannot give what was asked."""


class Request(NamedTuple):
    shape: tuple[int, int]  # of the basis
    angles: Floats
    shots: int


class Shots(NamedTuple):
    bits: Bools  # (outcomes, qubits); an outcome may stand more than once
    counts: Ints  # (outcomes,)
    stored: Path | None = None  # the checkpoint's copy of their job

    def discard(self) -> None:
        """Make a repeated run measure again, where it would otherwise fail on the same shots."""
        if self.stored:
            self.stored.unlink(missing_ok=True)


@dataclass
class Usage:
    """What one run used. Circuits and shots include those of reused jobs."""

    jobs: int = 0
    reused_jobs: int = 0
    circuits: int = 0
    shots: int = 0
    kept_shots: int = 0

    @property
    def kept_share(self) -> float:
        """The share of shots that picked the right number of rows."""
        return self.kept_shots / self.shots if self.shots else float("nan")

    def __str__(self) -> str:
        jobs = f"{counted(self.jobs, 'job')} sent, " if self.jobs else ""
        reused = f"{counted(self.reused_jobs, 'job')} reused, " if self.reused_jobs else ""
        shots = f"{counted(self.shots, 'shot')}, {self.kept_share:.1%} kept"
        return f"{jobs}{reused}{counted(self.circuits, 'circuit')}, {shots}"


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


class Runner(ABC):
    name: str
    width: int  # the most qubits in a circuit
    free = False  # Shots are exact and cost nothing, so each circuit takes as many as it needs.

    def __init__(self, layout: Layout) -> None:
        self.layout = layout

    @abstractmethod
    def run(self, requests: Iterable[Request], rng: np.random.Generator, usage: Usage) -> Iterator[Shots]:
        """The shots of one step's circuits."""

    def forecast(self, workload: Workload, shots: int) -> str | None:
        """What to tell the user before the first job, if there are jobs."""
        return None
