"""Run a step's circuits as one job on a Qiskit backend, and never pay for the same job twice."""

import hashlib
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
from qiskit.circuit import QuantumCircuit
from qiskit.primitives import BackendSamplerV2
from qiskit.providers import BackendV2

from qstat.arrays import Bools, Floats
from qstat.dpp import Workload
from qstat.errors import InputError
from qstat.quantum import local, refusals
from qstat.quantum.checkpoint import Checkpoint, default_folder
from qstat.quantum.devices import backend_of, is_ibm_device, runtime, transpiled
from qstat.quantum.layout import Layout
from qstat.quantum.runner import QuantumRunError, Request, Runner, Shots, Usage, counted

MOST_SHOTS_A_JOB = 10_000_000  # IBM's limit on circuits × shots

Job = dict[tuple[int, int], Floats]  # for each shape of basis, the (circuits, angles) of its template


class JobRunner(Runner):
    def __init__(
        self,
        layout: Layout,
        backend: BackendV2,
        *,
        primitive: Any,
        level: int,
        folder: str | None,
        seedless: bool,
    ) -> None:
        """`seedless` says that the picks do not depend on chance, so a job serves any `random_state`."""
        super().__init__(layout)
        self._backend, self._given, self._level, self._seedless = backend, primitive, level, seedless
        self.name, self.width = backend.name, backend.num_qubits
        runs_on = backend if primitive is None else backend_of(primitive)
        if runs_on is not None and runs_on.name != self.name:
            raise InputError(f"The primitive runs on {runs_on.name}, but backend is {self.name}.")
        self._at_ibm = is_ibm_device(runs_on)
        if folder and primitive is not None and not self._at_ibm:
            raise InputError(
                "A checkpoint cannot tell the jobs of your own primitive from another's, except on an IBM "
                "device. Leave one of the two out."
            )
        self._simulators = local.Simulators(backend) if local.is_simulated(backend) else None
        self._templates: dict[tuple[int, int], QuantumCircuit] = {}
        self._checkpoint = Checkpoint(folder or default_folder()) if folder or self._at_ibm else None
        self._noise = local.noise_fingerprint(backend) if folder else "[]"
        if self._simulators and primitive is None:
            self.width = min(self.width, local.widest())

    def circuit(self, request: Request) -> QuantumCircuit:
        template, angles = self._pub(request.shape, request.angles[None])
        return template.assign_parameters(angles[0])

    def forecast(self, workload: Workload, shots: int) -> str:
        jobs = workload.calls + (workload.bases - 1) // _circuits_a_job(shots)
        message = (
            f"{self.name}: at most {counted(jobs, 'job')} and {workload.bases * shots:,} shots "
            f"({counted(workload.bases, 'circuit')} of up to {self.layout.width(workload.rows)} qubits)."
        )
        if self._checkpoint is None:
            return message
        self._checkpoint.prepare()
        same = "" if self._seedless else " with the same seed"
        return f"{message} Finished jobs are kept in {self._checkpoint.folder}; to resume, run again{same}."

    def run(self, requests: Iterable[Request], rng: np.random.Generator, usage: Usage) -> Iterator[Shots]:
        step = list(requests)
        shots = max((request.shots for request in step), default=1)
        size = _circuits_a_job(shots)
        for start in range(0, len(step), size):
            part = step[start : start + size]
            shapes = sorted({request.shape for request in part})
            job = {shape: np.array([one.angles for one in part if one.shape == shape]) for shape in shapes}
            seed = int(rng.integers(1, 2**31))
            key = self._key(job, shots, seed)
            bits = self._checkpoint.load(key) if self._checkpoint else None
            if bits is None:
                bits = self._execute(job, shots, seed, key, usage)
            else:
                usage.reused_jobs += 1
            stored = self._checkpoint.result_path(key) if self._checkpoint else None
            circuits = dict(zip(shapes, map(iter, bits), strict=True))
            for request in part:
                yield Shots(next(circuits[request.shape]), np.ones(shots, dtype=np.int64), stored)

    def _key(self, job: Job, shots: int, seed: int) -> str:
        device = (self.name, self._noise, self._level, getattr(self._given, "options", None))
        settings = (*device, self.layout.name, shots, None if self._seedless else seed)
        digest = hashlib.sha256(repr(settings).encode())
        for shape, angles in job.items():
            digest.update(repr((shape, len(angles))).encode() + (angles.round(9) + 0.0).tobytes())
        return digest.hexdigest()

    def _execute(self, job: Job, shots: int, seed: int, key: str, usage: Usage) -> list[Bools]:
        pubs = [self._pub(shape, angles) for shape, angles in job.items()]
        # Only a job at IBM outlives this process, to be collected by a later one.
        tracker = self._checkpoint if self._at_ibm else None
        job_id = tracker.pending(key) if tracker else None
        try:
            if job_id:
                sent = self._backend.service.job(job_id)
                usage.reused_jobs += 1
            else:
                sent = self._primitive([circuit for circuit, _ in pubs], shots, seed).run(pubs, shots=shots)
                job_id = sent.job_id()
                usage.jobs += 1
                if tracker:
                    tracker.note_pending(key, job_id)
            bits = _bits_of(sent.result(), pubs, shots)
        except Exception as error:
            raise self._failure(error, job_id, key) from (None if self._at_ibm else error)
        if self._checkpoint:
            self._checkpoint.save(key, bits)
        return bits

    def _pub(self, shape: tuple[int, int], angles: Floats) -> tuple[QuantumCircuit, Floats]:
        if shape not in self._templates:
            self._templates[shape] = transpiled(self.layout.template(*shape), self._backend, self._level)
        circuit = self._templates[shape]
        return circuit, angles[:, [parameter.index for parameter in circuit.parameters]]

    def _primitive(self, circuits: list[QuantumCircuit], shots: int, seed: int) -> Any:
        if self._given is not None:
            return self._given
        if self._at_ibm:
            return runtime().Sampler(mode=self._backend)
        if self._simulators:
            options = {"simulator": {"seed_simulator": seed, "angle_decimals": 15}}
            return runtime().Sampler(mode=self._simulators.for_job(circuits, shots), options=options)
        # Runtime would quietly swap another maker's backend for a simulation of it.
        seeded = {"seed_simulator": seed} if hasattr(self._backend.options, "seed_simulator") else None
        return BackendSamplerV2(backend=self._backend, options=seeded)

    def _failure(self, error: Exception, job_id: str | None, key: str) -> QuantumRunError:
        if refusals.has_ended(error) and self._checkpoint:
            self._checkpoint.forget_pending(key)
        reason = f"{type(error).__name__}: {error}"
        if self._at_ibm:
            reason = refusals.reason(error, self._backend.service)
        problem = f"Job {job_id} on {self.name} failed" if job_id else f"{self.name} did not accept a job"
        return QuantumRunError(f"{problem} ({reason}). {self._advice(error, key)}")

    def _advice(self, error: Exception, key: str) -> str:
        if self._checkpoint is None:
            return "To keep finished jobs for a repeated run, give a checkpoint folder (--resume)."
        kept = f"finished jobs are kept in {self._checkpoint.folder}."
        advice = f"Run again to resume: {kept}"
        if self._at_ibm and refusals.is_permanent(error):
            advice = f"The same request will be refused until that is put right; {kept}"
        if self._checkpoint.pending(key):
            advice += f" To give this job up and send it anew, delete {self._checkpoint.pending_path(key)}."
        return advice


def _bits_of(results: Any, pubs: list[tuple[QuantumCircuit, Floats]], shots: int) -> list[Bools]:
    """Runtime gives None for an empty body. Twirling may round the shots up."""
    try:
        bits = [result.data.meas.to_bool_array(order="little")[:, :shots] for result in results]
    except (TypeError, AttributeError, IndexError):
        raise refusals.NoResultError("it finished with no shots in its result") from None
    if [found.shape for found in bits] != [(len(angles), shots, one.num_clbits) for one, angles in pubs]:
        raise refusals.NoResultError("its result does not hold the shots that were asked for")
    return bits


def _circuits_a_job(shots: int) -> int:
    if shots > MOST_SHOTS_A_JOB:
        raise InputError(f"A circuit would take {shots:,} shots, and a job holds {MOST_SHOTS_A_JOB:,}.")
    return MOST_SHOTS_A_JOB // shots
