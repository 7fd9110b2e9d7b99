"""Noise models, a researcher's own Sampler, and the circuits and counts of a run."""

import numpy as np
import pytest
import qiskit_ibm_runtime as runtime
from qiskit.primitives import StatevectorSampler
from qiskit_aer import AerSimulator
from qiskit_aer.noise import NoiseModel, depolarizing_error
from qiskit_ibm_runtime.fake_provider import FakeManilaV2

from qstat.errors import InputError, QstatWarning
from qstat.quantum import LAYOUTS, QuantumSampler, decode, dpp_circuit
from tests.quantum.oracles import random_basis


def noise_on(gate, width):
    model = NoiseModel()
    model.add_all_qubit_quantum_error(depolarizing_error(0.1, width), gate)
    return model


def run(*settings, **named):
    sampler = QuantumSampler(*settings, record=True, **named)
    sampler.sample(random_basis(4, 2), n_samples=20, random_state=0)
    return sampler.runs[0]


def chance(basis, rows):
    return np.linalg.det(basis[list(rows)]) ** 2


@pytest.mark.parametrize(
    ("gate", "width"), [("ecr", 2), ("cz", 2), ("cx", 2), ("rzz", 2), ("ry", 1), ("u", 1)]
)
def test_circuits_are_written_in_the_gates_that_have_noise(gate, width):
    usage = run("aer", noise_model=noise_on(gate, width))
    used = {one.name for one in usage.measurements[0].circuit.data if len(one.qubits) == width}
    assert gate in used
    assert width == 1 or used == {gate}
    assert usage.kept_share < 0.85


def test_a_simulators_own_noise_counts_too():
    assert run(AerSimulator(noise_model=noise_on("ecr", 2))).kept_share < 0.85


@pytest.mark.parametrize(("gate", "width"), [("id", 1), ("swap", 2), ("ccx", 3), ("my_label", 1)])
def test_noise_that_could_never_act_is_refused(gate, width):
    with pytest.raises(InputError, match=f"no effect.*{gate}"):
        run("aer", noise_model=noise_on(gate, width))


def test_noise_on_some_pairs_only_is_pointed_out():
    model = NoiseModel()
    model.add_quantum_error(depolarizing_error(0.1, 2), "cx", [0, 1])
    with pytest.warns(QstatWarning, match="two-qubit gates get no noise"):
        run("aer", noise_model=model)


def test_your_own_sampler_runs_the_jobs(tmp_path):
    device = FakeManilaV2()
    assert run(device, primitive=StatevectorSampler(seed=0)).kept_share == 1
    assert run(device, primitive=runtime.Sampler(device)).kept_share < 1
    with pytest.raises(InputError, match="runs on fake_manila"):
        run("aer", primitive=runtime.Sampler(device))
    with pytest.raises(InputError, match="checkpoint cannot tell"):
        run("aer", primitive=StatevectorSampler(), checkpoint=tmp_path)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"primitive": StatevectorSampler()}, "name the backend"),
        ({"optimization_level": 1}, "name the backend"),
        ({"backend": "aer", "optimization_level": 4}, "0, 1, 2 or 3"),
        ({"backend": "aer", "primitive": "sampler"}, "Qiskit Sampler"),
        ({"backend": "aer", "primitive": StatevectorSampler(), "noise_model": NoiseModel()}, "would ignore"),
    ],
)
def test_settings_that_would_be_ignored_are_refused(settings, message):
    with pytest.raises(InputError, match=message):
        QuantumSampler(**settings)


def test_the_optimization_level_reaches_the_transpiler():
    plain, short = (run("fake_manila", optimization_level=level).measurements[0] for level in (0, 3))
    assert short.circuit.size() < plain.circuit.size()


@pytest.mark.parametrize("backend", ["matchgate", "aer"])
def test_recorded_counts_and_circuit_decode_to_the_dpp(backend):
    basis, sampler = random_basis(4, 2), QuantumSampler(backend, "parity", 4000, record=True)
    sampler.sample(basis, n_samples=4000, random_state=0)
    (measured,) = sampler.runs[0].measurements
    again = StatevectorSampler(seed=0).run([measured.circuit], shots=4000).result()[0].data.meas.get_counts()
    assert sum(measured.counts.values()) == sampler.runs[0].shots
    for counts in (measured.counts, again):
        for places, count in decode(counts, measured.k, "parity").items():
            expected = chance(basis, measured.rows[list(places)])
            assert count / sum(counts.values()) == pytest.approx(expected, abs=0.03)


@pytest.mark.parametrize("k", [2, 3])
@pytest.mark.parametrize("layout", LAYOUTS)
def test_qiskits_counts_decode_in_every_layout(layout, k):
    basis = random_basis(5, k)
    circuit = dpp_circuit(basis, layout).measure_all(inplace=False)
    counts = StatevectorSampler(seed=0).run([circuit], shots=4000).result()[0].data.meas.get_counts()
    for rows, count in decode(counts, k, layout).items():
        assert count / 4000 == pytest.approx(chance(basis, rows), abs=0.03)


@pytest.mark.parametrize("counts", [{}, {"01": 1, "011": 1}, {"0x3": 1}, {3: 1}, ["01"]])
def test_other_counts_are_refused(counts):
    with pytest.raises(InputError, match="counts must"):
        decode(counts, 1)
