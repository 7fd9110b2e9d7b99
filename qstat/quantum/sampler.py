"""The sampler that picks rows by measuring circuits."""

import math
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import numpy as np
from qiskit.primitives import BaseSamplerV2

from qstat.arrays import Floats, Ints
from qstat.dpp import Bases, Sampler, Workload
from qstat.errors import InputError, check_count, unknown
from qstat.quantum import selection
from qstat.quantum.circuits import layout_named
from qstat.quantum.devices import backend_of, check_backend, find_backend, is_ibm_device, portable
from qstat.quantum.matchgate import MatchgateRunner
from qstat.quantum.runner import Measurement, QuantumRunError, Request, Runner, Shots, Usage
from qstat.stopping import stop_if_cancelled
from qstat.wording import setting

if TYPE_CHECKING:
    from qiskit.providers import BackendV2
    from qiskit_aer.noise import NoiseModel

_RULES = ("determinant", "frequent")
_DEFAULTS = {"layout": "givens", "shots": 1000, "deterministic": False, "rule": "determinant"}
_DEFAULTS |= {"noise_model": None, "primitive": None, "optimization_level": 3, "record": False}
_DEFAULTS |= {"checkpoint": None, "seed": None, "verbose": True}
# Noise spoils some shots, so a job takes at least this many for each draw.
_SHOTS_A_DRAW = 4
# Shots that should show the mode c times miss it with chance exp(−c): 1e-4 at least, 1e-9 if they are free.
_SIGHTINGS, _FREE_SIGHTINGS = 9.3, 21.0
_MOST_FREE_SHOTS = 1_000_000


@dataclass
class _Task:
    """One circuit, and the batches (which have equal bases) that it serves."""

    basis: Floats
    floor: float  # under the mode's probability
    batches: list[int] = field(default_factory=list)


class QuantumSampler(Sampler):
    """Picks each batch's rows by measuring a quantum circuit. Forests and imputers take it as `sampler=`.

    Parameters
    ----------
    backend : str or BackendV2, default "matchgate"
        "matchgate" (exact simulation at any width), "aer", a name such as "fake_hanoi" (a noisy model of a
        device) or "ibm_NAME" (a device of your saved IBM account), or a Qiskit backend.
    layout : {"givens", "parity", "diagonal", "semi-diagonal", "parallel"}, default "givens"
        How the circuit is built. All give the same distribution without noise.
    shots : int, default 1000
        Measurements of each circuit. Jobs take at least four for each draw. The matchgate simulator takes
        one for each draw, and under the determinant rule as many more as the most probable subset needs.
    deterministic : bool, default False
        Pick the most probable subset, and not a random one.
    rule : {"determinant", "frequent"}, default "determinant"
        Which shot a deterministic sampler takes: the one with the largest det², or the most frequent one,
        as in the paper.
    noise_model : NoiseModel, optional
        For `backend="aer"`. The circuits are written in the gates to which it gives errors.
    primitive : BaseSamplerV2, optional
        Your own Qiskit Sampler, with its options and its session. The circuits are transpiled for `backend`.
    optimization_level : {0, 1, 2, 3}, default 3
        How hard Qiskit's transpiler works to shorten the circuits.
    record : bool, default False
        Keep each circuit and its raw counts, in `runs[i].measurements`.
    checkpoint : path, optional
        A folder that keeps finished jobs for a repeated run. IBM devices default to ~/.cache/qstat/jobs.
    seed : int, optional
        Another value gives other shots. A deterministic fit ignores `random_state`, so this is how to
        repeat one under fresh noise.
    verbose : bool, default True
        Tell, on standard error, what a run will need and what it used.

    Attributes
    ----------
    runs : list of Usage
        One for each fit or `sample` call so far, by this sampler or a clone of it.

    Examples
    --------
    >>> from qstat.quantum import QuantumSampler
    >>> sampler = QuantumSampler(deterministic=True, verbose=False)
    >>> sampler.sample([[3, 0], [1, 1], [0, 2]])
    array([[0, 2]])
    """

    def __init__(
        self,
        backend: "str | BackendV2" = "matchgate",
        layout: str = "givens",
        shots: int = 1000,
        deterministic: bool = False,
        *,
        rule: str = "determinant",
        noise_model: "NoiseModel | None" = None,
        primitive: BaseSamplerV2 | None = None,
        optimization_level: int = 3,
        record: bool = False,
        checkpoint: str | os.PathLike[str] | None = None,
        seed: int | None = None,
        verbose: bool = True,
    ) -> None:
        check_backend(backend)
        if rule not in _RULES:
            raise unknown("rule", rule, _RULES)
        if rule == "frequent" and not deterministic:
            raise InputError("The rule 'frequent' is for deterministic sampling, as in the detdpp methods.")
        if noise_model is not None and backend != "aer":
            raise InputError("noise_model needs backend='aer'.")
        if primitive is not None and not isinstance(primitive, BaseSamplerV2):
            raise InputError(f"primitive must be a Qiskit Sampler, not a {type(primitive).__name__}.")
        if primitive is not None and noise_model is not None:
            raise InputError("Your primitive would ignore noise_model. Put the noise in the primitive.")
        if check_count("optimization_level", optimization_level, least=0) > 3:
            raise InputError(f"optimization_level must be 0, 1, 2 or 3, not {optimization_level}.")
        if backend == "matchgate" and (primitive is not None or optimization_level != 3):
            raise InputError(
                "The matchgate simulator runs circuits as they are. For a primitive or an optimization level, "
                "name the backend to transpile for."
            )
        if checkpoint is not None and backend == "matchgate":
            raise InputError("The matchgate simulator sends no jobs, so it has none to keep or resume.")
        self.backend = backend
        self.layout = layout_named(layout).name
        self.shots = check_count("shots", shots)
        self.deterministic = bool(deterministic)
        self.rule = rule
        self.noise_model = noise_model
        self.primitive = primitive
        self.optimization_level = int(optimization_level)
        self.record = bool(record)
        self.checkpoint = None if checkpoint is None else os.fspath(checkpoint)
        self.seed = None if seed is None else check_count("seed", seed, least=0)
        self.verbose = verbose
        self.runs: list[Usage] = []
        self._runners: dict[tuple[Any, ...], Runner] = {}
        self._usage: Usage | None = None

    def __repr__(self) -> str:
        shown = [f"backend={getattr(self.backend, 'name', self.backend)!r}"]
        for name, default in _DEFAULTS.items():
            if (value := getattr(self, name)) != default:
                is_long = name in ("noise_model", "primitive")
                shown.append(f"{name}={type(value).__name__}(…)" if is_long else f"{name}={value!r}")
        return f"QuantumSampler({', '.join(shown)})"

    def __deepcopy__(self, memo: dict[int, Any]) -> "QuantumSampler":
        """Clones share the connection, the transpiled circuits and `runs`."""
        clone = object.__new__(type(self))
        vars(clone).update(vars(self), _usage=None)
        return clone

    def __getstate__(self) -> dict[str, Any]:
        """A pickle holds the settings only: a connection to IBM would carry the account's token."""
        if is_ibm_device(backend_of(self.primitive)):
            raise InputError("A sampler with your own IBM primitive cannot be pickled: it holds your token.")
        return vars(self) | {"backend": portable(self.backend), "runs": [], "_runners": {}, "_usage": None}

    @contextmanager
    def running(self, workload: Workload) -> Iterator[None]:
        runner = self._runner()
        self._check_width(runner, workload.rows)
        if self._usage is not None:  # The run around this one has been announced, and will report.
            yield
            return
        self._tell(runner.forecast(workload, self._shots_for(runner, workload.draws)))
        usage = self._usage = Usage()
        self.runs.append(usage)
        try:
            yield
        finally:
            self._usage = None
            if usage.shots:
                self._tell(f"{runner.name}: {usage}.")

    def pick(self, bases: Bases, n_draws: int, rng: np.random.Generator) -> Ints:
        widest = int(bases.n_rows.max())
        if self._usage is None:
            with self.running(Workload(1, len(bases), n_draws, widest, int(bases.ranks.max()))):
                return self.pick(bases, n_draws, rng)
        runner = self._runner()
        self._check_width(runner, widest)
        if self.seed is not None:
            rng = np.random.default_rng([self.seed, int(rng.integers(1 << 62))])
        picks = np.full((len(bases), n_draws, bases.vectors.shape[1]), -1, dtype=np.int64)
        for batch in np.flatnonzero(bases.n_rows == bases.ranks):
            picks[batch, :, : bases.ranks[batch]] = np.arange(bases.ranks[batch])
        tasks = self._tasks(runner, bases, n_draws)
        if self.deterministic and tasks:
            self._check_mode_shows(runner, min(tasks, key=lambda task: task.floor))
        orders = [selection.by_leverage(task.basis) for task in tasks]

        def request(task: _Task, order: Ints) -> Request:
            shots = self._shots_for(runner, n_draws * len(task.batches), task.floor)
            return Request(task.basis.shape, runner.layout.angles(task.basis[order]), shots)

        results = runner.run(map(request, tasks, orders), rng, self._usage)
        for task, order, shots in zip(tasks, orders, results, strict=True):
            stop_if_cancelled()
            if self.record:
                circuit = runner.circuit(request(task, order))
                self._usage.measurements.append(
                    Measurement(circuit, shots.tally(), order, task.basis.shape[1])
                )
            subsets, counts = self._keep_valid(runner, self._usage, shots, order, task.basis.shape[1])
            try:
                picks[task.batches, :, : subsets.shape[1]] = self._choose(task, subsets, counts, n_draws, rng)
            except QuantumRunError:
                shots.discard()
                raise
        return picks

    def _runner(self) -> Runner:
        certain = self.deterministic and self.rule == "determinant"
        backend = self.backend if isinstance(self.backend, str) else id(self.backend)
        key = (
            backend,
            self.layout,
            id(self.noise_model),
            id(self.primitive),
            self.optimization_level,
            self.checkpoint,
            certain,
        )
        if key not in self._runners:
            layout = layout_named(self.layout)
            if self.backend == "matchgate":
                self._runners[key] = MatchgateRunner(layout)
            else:
                from qstat.quantum.jobs import JobRunner

                self._runners[key] = JobRunner(
                    layout,
                    find_backend(self.backend, self.noise_model),
                    primitive=self.primitive,
                    level=self.optimization_level,
                    folder=self.checkpoint,
                    seedless=certain,
                )
        return self._runners[key]

    def _tell(self, message: str | None) -> None:
        if self.verbose and message:
            print(f"qstat: {message}", file=sys.stderr, flush=True)

    def _tasks(self, runner: Runner, bases: Bases, n_draws: int) -> list[_Task]:
        floors = selection.mode_floors(bases) if self.deterministic else [1.0] * len(bases)
        unlimited = self.deterministic or runner.free
        most_batches = len(bases) if unlimited else max(1, self.shots // (_SHOTS_A_DRAW * n_draws))
        tasks: list[_Task] = []
        latest: dict[tuple[int, bytes], _Task] = {}
        for batch, basis in enumerate(bases):
            if basis.shape[0] > basis.shape[1]:
                key = (len(basis), basis.tobytes())
                if key not in latest or len(latest[key].batches) == most_batches:
                    latest[key] = _Task(basis, floors[batch])
                    tasks.append(latest[key])
                latest[key].batches.append(batch)
        return tasks

    def _shots_for(self, runner: Runner, n_draws: int, floor: float = 1.0) -> int:
        if not self.deterministic:
            return n_draws if runner.free else max(self.shots, _SHOTS_A_DRAW * n_draws)
        if runner.free and self.rule == "determinant":
            return max(self.shots, math.ceil(min(_FREE_SIGHTINGS / max(floor, 1e-300), _MOST_FREE_SHOTS)))
        return self.shots

    def _check_width(self, runner: Runner, n_rows: int) -> None:
        if (qubits := runner.layout.width(n_rows)) > runner.width:
            other = "" if runner.free else ", or the matchgate backend"
            raise InputError(
                f"A batch of {n_rows:,} rows needs {qubits:,} qubits, and {runner.name} can run "
                f"{runner.width:,}. Use a smaller batch_size{other}."
            )

    def _check_mode_shows(self, runner: Runner, task: _Task) -> None:
        shots = self._shots_for(runner, 1, task.floor)
        if shots * task.floor >= _SIGHTINGS:
            return
        # A margin over the bare need leaves room for noise and for the run's later batches.
        advice = float(f"{2.5 * _SIGHTINGS / max(task.floor, 1e-300):.0e}")
        remedy = f"{setting('shots', int(advice))}, " if advice <= 10 * _MOST_FREE_SHOTS else ""
        n, k = task.basis.shape
        raise InputError(
            f"{shots:,} shots cannot support a deterministic pick of {k} rows from {n}: the best subset "
            f"shows about once in {1 / max(task.floor, 1e-300):.3g} shots. Use {remedy}a smaller batch_size, "
            f"random draws (a dpp method, {setting('deterministic', False)}), or the classical deterministic "
            "sampler."
        )

    @staticmethod
    def _keep_valid(runner: Runner, usage: Usage, shots: Shots, order: Ints, k: int) -> tuple[Ints, Ints]:
        subsets, counts = selection.valid_subsets(runner.layout.decode(shots.bits, k), shots.counts, order, k)
        usage.circuits += 1
        usage.shots += int(shots.counts.sum())
        usage.kept_shots += int(counts.sum())
        return subsets, counts

    def _choose(
        self, task: _Task, subsets: Ints, counts: Ints, n_draws: int, rng: np.random.Generator
    ) -> Ints:
        n, k = task.basis.shape
        wanted = 1 if self.deterministic else n_draws * len(task.batches)
        if (valid := counts.sum()) < wanted:
            found = f"only {valid:,} valid shots for {wanted:,} draws" if valid else "no valid shot"
            raise _too_noisy(f"A circuit on {n} rows gave {found}: a valid shot picks exactly {k} rows.")
        if not self.deterministic:
            return selection.draws(subsets, counts, wanted, rng).reshape(-1, n_draws, k)
        if self.rule == "frequent":
            return selection.most_frequent(subsets, counts)
        subset, chance = selection.most_probable(subsets, task.basis)
        if chance < task.floor * (1 - selection.TIE):
            raise _too_noisy(
                f"The {valid:,} valid shots of a circuit on {n} rows missed its most probable subset, "
                "so they cannot support a deterministic pick."
            )
        return subset


def _too_noisy(problem: str) -> QuantumRunError:
    return QuantumRunError(f"{problem} Use more shots, a smaller batch_size, or a less noisy backend.")
