"""Jobs, failures and resuming. Local stand-ins take the place of every device."""

import pickle
import traceback
from types import SimpleNamespace

import numpy as np
import pytest
import qiskit_ibm_runtime as runtime
from qiskit import QuantumCircuit
from qiskit.primitives import BaseSamplerV2
from qiskit.providers.fake_provider import GenericBackendV2
from qiskit_aer import AerSimulator
from qiskit_aer.noise import NoiseModel, ReadoutError
from qiskit_aer.primitives import SamplerV2 as AerSampler
from qiskit_ibm_runtime.api.exceptions import RequestsApiError
from qiskit_ibm_runtime.fake_provider import FakeHanoiV2

from qstat.dpp import Bases, Workload
from qstat.errors import InputError
from qstat.quantum import QuantumRunError, QuantumSampler, dpp_circuit, jobs, local
from qstat.quantum.devices import check_against, transpiled
from tests.quantum.oracles import distance, exact, mode, random_basis

TOKEN = "made-up-token-123"


class Device(GenericBackendV2):
    def __init__(self):
        super().__init__(5, coupling_map=[[i, i + 1] for i in range(4)], seed=0)
        self.name = "ibm_standin"


@pytest.fixture
def ibm(monkeypatch, tmp_path):
    """Replaces IBM's service, device and Sampler. `faults` maps a job's number to what it raises once."""
    cloud = SimpleNamespace(results=[], faults={}, folder=tmp_path / ".cache" / "qstat" / "jobs")

    def job(job_id):
        def result():
            if callable(damage := cloud.faults.get(int(job_id))):
                return damage(cloud.results[int(job_id)])
            if fault := cloud.faults.pop(int(job_id), None):
                raise fault
            return cloud.results[int(job_id)]

        return SimpleNamespace(job_id=lambda: job_id, result=result)

    def run(pubs, shots):
        if fault := cloud.faults.get("sending"):
            raise fault
        cloud.results.append(AerSampler(seed=len(cloud.results)).run(pubs, shots=shots).result())
        return job(str(len(cloud.results) - 1))

    cloud.device = Device()
    cloud.device.service = SimpleNamespace(
        job=job,
        token=TOKEN,
        active_account=lambda: {"token": TOKEN},
        backend={"ibm_standin": cloud.device}.__getitem__,
    )
    monkeypatch.setattr(runtime, "QiskitRuntimeService", lambda: cloud.device.service)
    monkeypatch.setattr(runtime, "IBMBackend", Device)
    monkeypatch.setattr(runtime, "Sampler", lambda mode: SimpleNamespace(run=run))
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("USERPROFILE", str(tmp_path))
    return cloud


def three_steps(sampler, seed=0):
    rng = np.random.default_rng(seed)
    steps = [Bases.of([random_basis(5, 2, step), random_basis(4, 1, step)]) for step in range(3)]
    with sampler.running(Workload(3, 6, 5, 5, 2)):
        return np.array([sampler.pick(bases, 5, rng) for bases in steps])


def test_a_named_device_runs_on_the_saved_account_and_keeps_its_jobs(ibm, capsys):
    basis = random_basis(5, 2)
    for _ in range(2):
        assert QuantumSampler("ibm_standin", deterministic=True).sample(basis)[0].tolist() == mode(basis)
    assert len(ibm.results) == 1
    told = capsys.readouterr().err
    assert str(ibm.folder) in told
    assert "1 job reused" in told
    assert TOKEN not in told


def test_the_forecast_comes_before_the_first_job(ibm, capsys):
    with QuantumSampler("ibm_standin").running(Workload(120, 1200, 4, 5, 2)):
        assert "at most 120 jobs and 1,200,000 shots" in capsys.readouterr().err
        assert not ibm.results


@pytest.mark.parametrize(
    ("fault", "raised", "sent"),
    [
        (runtime.RuntimeJobFailureError("calibration"), QuantumRunError, 4),
        (runtime.RuntimeJobMaxTimeoutError("too long"), QuantumRunError, 4),
        (runtime.RuntimeInvalidStateError("cancelled"), QuantumRunError, 4),
        (ConnectionError(TOKEN), QuantumRunError, 3),
        (KeyboardInterrupt(), KeyboardInterrupt, 3),
    ],
)
def test_a_stopped_run_sends_again_only_a_job_that_failed(ibm, fault, raised, sent):
    ibm.faults[1] = fault
    with pytest.raises(raised, match="Job 1 on ibm_standin" if raised is QuantumRunError else None) as stop:
        three_steps(QuantumSampler("ibm_standin"))
    assert TOKEN not in "".join(traceback.format_exception(stop.value))
    picks = three_steps(QuantumSampler("ibm_standin"))
    assert (picks == three_steps(QuantumSampler("ibm_standin"))).all()
    assert len(ibm.results) == sent


def refusal(status, text):
    """As QiskitRuntimeService wraps what its server answered."""
    error = runtime.IBMRuntimeError(f"Failed to run program: {text}")
    error.__context__ = RequestsApiError(text, status)
    return error


@pytest.mark.parametrize(
    ("fault", "shown", "passing"),
    [
        (refusal(403, f"Your plan has no access, {TOKEN}"), "Your plan has no access", False),
        (refusal(400, "Too many gates"), "Too many gates", False),
        (runtime.IBMNotAuthorizedError(f"Key {TOKEN} has expired"), "has expired", False),
        (refusal(429, "Too many requests"), "Too many requests", True),
        (refusal(502, "Bad gateway"), "Bad gateway", True),
        (refusal(-1, "proxy user:secret"), "(IBMRuntimeError)", True),
    ],
)
def test_a_refusal_gives_the_services_reason_and_says_whether_to_run_again(ibm, fault, shown, passing):
    ibm.faults["sending"] = fault
    with pytest.raises(QuantumRunError, match="did not accept a job") as stop:
        three_steps(QuantumSampler("ibm_standin"))
    assert shown in str(stop.value)
    assert ("Run again" in str(stop.value)) == passing
    assert TOKEN not in "".join(traceback.format_exception(stop.value))


@pytest.mark.parametrize("damage", [lambda _: None, lambda _: {"a": 1}, lambda whole: [whole[0]]])
def test_a_job_with_an_empty_or_partial_result_is_sent_again(ibm, damage):
    ibm.faults[1] = damage
    with pytest.raises(QuantumRunError, match=r"Job 1 .*result"):
        three_steps(QuantumSampler("ibm_standin"))
    three_steps(QuantumSampler("ibm_standin"))
    assert len(ibm.results) == 4


def test_your_own_ibm_sampler_resumes_under_the_same_options_and_is_never_pickled(ibm):
    class Own(BaseSamplerV2):
        def __init__(self, options):
            self.options = options

        def backend(self):
            return ibm.device

        def run(self, pubs, shots):
            return runtime.Sampler(ibm.device).run(pubs, shots)

    for twirled, sent in ((True, 3), (True, 3), (False, 6)):
        options = runtime.options_models.SamplerOptions(twirling={"enable_gates": twirled})
        three_steps(sampler := QuantumSampler(ibm.device, primitive=Own(options)))
        assert len(ibm.results) == sent
    with pytest.raises(InputError, match="holds your token"):
        pickle.dumps(sampler)


def test_another_seed_never_reuses_random_draws(ibm):
    three_steps(QuantumSampler("ibm_standin"), seed=0)
    three_steps(QuantumSampler("ibm_standin"), seed=1)
    assert len(ibm.results) == 6


def test_folder_and_pickle_hold_no_values_and_no_credentials(ibm):
    sampler = QuantumSampler(ibm.device)
    three_steps(sampler)
    files = list(ibm.folder.iterdir())
    assert [file.suffix for file in files] == [".npz"] * 3
    for file in files:
        with np.load(file) as arrays:
            assert {arrays[name].dtype for name in arrays} == {np.dtype(bool)}
    assert TOKEN.encode() not in pickle.dumps(sampler)
    assert pickle.loads(pickle.dumps(sampler)).backend == "ibm_standin"


def test_an_unknown_device_says_how_to_save_an_account(ibm):
    with pytest.raises(QuantumRunError, match=r"Cannot open ibm_other .*save_account"):
        three_steps(QuantumSampler("ibm_other"))


def test_an_unusable_folder_stops_the_run_before_a_job(ibm, tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(InputError, match="Cannot keep jobs"):
        three_steps(QuantumSampler("ibm_standin", checkpoint=tmp_path / "file"))
    assert not ibm.results


@pytest.mark.parametrize("size", [0, 3, 100])
def test_a_damaged_result_is_named_and_not_paid_for_again(ibm, size):
    three_steps(QuantumSampler("ibm_standin"))
    file = next(ibm.folder.iterdir())
    file.write_bytes(file.read_bytes()[:size])
    with pytest.raises(InputError, match=f"{file.name} is damaged"):
        three_steps(QuantumSampler("ibm_standin"))
    assert len(ibm.results) == 3


def test_a_step_beyond_the_job_limit_is_split(ibm, monkeypatch, capsys):
    monkeypatch.setattr(jobs, "MOST_SHOTS_A_JOB", 2000)
    matrices = [random_basis(4 + seed % 2, 2, seed) for seed in range(5)]
    picks = QuantumSampler("ibm_standin", deterministic=True).pick(
        Bases.of(matrices), 1, np.random.default_rng()
    )
    assert picks[:, 0].tolist() == [mode(matrix) for matrix in matrices]
    assert len(ibm.results) == 3
    assert "at most 3 jobs" in capsys.readouterr().err


def test_another_makers_backend_runs_its_own_jobs_and_resumes(tmp_path):
    class Flaky(Device):
        calls = 0

        def run(self, *circuits, **options):
            self.calls += 1
            if self.calls == 2:
                raise OSError("out of helium")
            return super().run(*circuits, **options)

    device = Flaky()
    sampler = QuantumSampler(device, checkpoint=tmp_path)
    with pytest.raises(QuantumRunError, match="out of helium"):
        three_steps(sampler)
    assert (three_steps(sampler) == three_steps(QuantumSampler(Device()))).all()
    assert (device.calls, sampler.runs[1].reused_jobs) == (4, 1)


def test_jobs_are_not_reused_under_other_noise_or_after_useless_shots(tmp_path):
    def jobs_sent(loss):
        model = NoiseModel()
        model.add_all_qubit_readout_error(ReadoutError([[1, 0], [loss, 1 - loss]]))
        sampler = QuantumSampler(AerSimulator(noise_model=model), deterministic=True, checkpoint=tmp_path)
        sampler.sample(random_basis(4, 2))
        return sampler.runs[0].jobs

    with pytest.raises(QuantumRunError, match="no valid shot"):
        jobs_sent(1.0)
    assert not list(tmp_path.iterdir())
    assert [jobs_sent(0.1), jobs_sent(0.1), jobs_sent(0.2)] == [1, 0, 1]


def test_each_size_is_transpiled_once(monkeypatch):
    sizes = []
    monkeypatch.setattr(
        jobs, "transpiled", lambda *given: sizes.append(given[0].num_qubits) or transpiled(*given)
    )
    three_steps(QuantumSampler("aer"))
    assert sizes == [4, 5]


def test_circuits_avoid_broken_and_missing_gates():
    device = FakeHanoiV2()
    circuit = transpiled(dpp_circuit(random_basis(20, 2)), device)
    pairs = {
        tuple(circuit.find_bit(q).index for q in gate.qubits) for gate in circuit.data if gate.name == "cx"
    }
    assert max(device.target["cx"][pair].error for pair in pairs) < 1
    uncoupled = QuantumCircuit(3)
    uncoupled.cx(0, 2)
    with pytest.raises(QuantumRunError, match=r"no working cx gate on qubits \[0, 2\]"):
        check_against(uncoupled, device.target, device.name)


def test_trimmed_noise_is_the_whole_devices_noise():
    device = FakeHanoiV2()
    circuit = transpiled(dpp_circuit(random_basis(5, 2)), device)
    trimmed = local.Simulators(device).for_job([circuit], 20_000)
    counts = [
        simulator.run(circuit, shots=20_000, seed_simulator=0).result().get_counts()
        for simulator in (trimmed, AerSimulator.from_backend(device))
    ]
    assert counts[0] == counts[1]


def test_default_stays_near_the_dpp_on_the_papers_device():
    basis = random_basis(10, 2)
    sampler = QuantumSampler("fake_hanoi", shots=100_000)
    assert distance(sampler.sample(basis, n_samples=25_000, random_state=0), exact(basis)) < 0.04
    assert 0.6 < sampler.runs[0].kept_share < 0.9
