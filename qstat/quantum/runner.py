"""The seam between the sampler and whatever runs its circuits: angles in, measured bits out."""

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

import numpy as np
from qiskit.circuit import QuantumCircuit

from qstat.arrays import Bools, Floats, Ints
from qstat.dpp import Workload
from qstat.errors import QstatError
from qstat.quantum.layout import Layout


class QuantumRunError(QstatError, RuntimeError):
    """A job failed, or its shots cannot give what was asked. The message says whether to run again.

    Examples
    --------
    >>> from qstat.quantum import QuantumRunError, QuantumSampler
    >>> try:
    ...     rows = QuantumSampler(verbose=False).sample([[1.0], [2.0]])
    ... except QuantumRunError as error:
    ...     print("No rows were picked:", error)
    """


class Request(NamedTuple):
    shape: tuple[int, int]  # of the basis
    angles: Floats
    shots: int


class Shots(NamedTuple):
    bits: Bools  # (outcomes, qubits); an outcome may stand more than once
    counts: Ints  # (outcomes,)
    stored: Path | None = None  # the checkpoint's copy of their job

    def tally(self) -> dict[str, int]:
        """Counts as Qiskit writes them, with qubit 0 on the right."""
        tally: Counter[str] = Counter()
        for outcome, count in zip(np.where(self.bits[:, ::-1], "1", "0"), self.counts, strict=True):
            tally["".join(outcome)] += int(count)
        return dict(tally)

    def discard(self) -> None:
        """Make a repeated run measure again, where it would otherwise fail on the same shots."""
        if self.stored:
            self.stored.unlink(missing_ok=True)


@dataclass(frozen=True)
class Measurement:
    """One circuit as it ran, and all of its shots. `QuantumSampler(record=True)` keeps these.

    Attributes
    ----------
    circuit : QuantumCircuit
        Transpiled for the backend, with its angles and measurements.
    counts : dict
        How often each bit string was measured, invalid ones included. Bit 0 is on the right.
    rows : ndarray of int
        The batch's row at each place of the circuit, which takes them in falling leverage.
    k : int
        The number of rows that a valid shot picks.

    Examples
    --------
    >>> from qstat.quantum import QuantumSampler
    >>> sampler = QuantumSampler(record=True, verbose=False)
    >>> _ = sampler.sample([[0.0], [1.0], [0.0]], n_samples=20)
    >>> measured = sampler.runs[0].measurements[0]
    >>> measured.counts, measured.rows.tolist()
    ({'001': 20}, [1, 0, 2])
    """

    circuit: QuantumCircuit
    counts: dict[str, int]
    rows: Ints
    k: int


@dataclass
class Usage:
    """What one fit or `sample` call used. `QuantumSampler.runs` has one for each.

    Attributes
    ----------
    jobs : int
        Jobs sent.
    reused_jobs : int
        Jobs that an earlier run had sent.
    circuits, shots : int
        Those of reused jobs are included.
    kept_shots : int
        Shots that picked the right number of rows.
    measurements : list of Measurement
        One for each circuit, if the sampler was made with `record=True`.

    Examples
    --------
    >>> from qstat.quantum import QuantumSampler
    >>> sampler = QuantumSampler(verbose=False)
    >>> _ = sampler.sample([[1.0], [2.0], [3.0]], n_samples=20)
    >>> print(sampler.runs[0])
    1 circuit, 20 shots, 100.0% kept
    """

    jobs: int = 0
    reused_jobs: int = 0
    circuits: int = 0
    shots: int = 0
    kept_shots: int = 0
    measurements: list[Measurement] = field(default_factory=list, repr=False)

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

    def circuit(self, request: Request) -> QuantumCircuit:
        """The measured circuit that `run` runs for a request."""
        return self.layout.circuit(*request.shape, request.angles.tolist()).measure_all(inplace=False)

    def forecast(self, workload: Workload, shots: int) -> str | None:
        """What to tell the user before the first job, if there are jobs."""
        return None
