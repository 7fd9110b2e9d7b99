import copy
import pickle
from itertools import combinations

import numpy as np
import pytest
from qiskit_aer.noise import NoiseModel, ReadoutError
from sklearn.base import clone

from qstat.dpp import Bases, Workload
from qstat.errors import InputError
from qstat.quantum import LAYOUTS, QuantumRunError, QuantumSampler
from tests.quantum.oracles import distance, exact, mode, random_basis


def misreading(confusion):
    model = NoiseModel()
    model.add_all_qubit_readout_error(ReadoutError(confusion))
    return model


def pick(sampler, matrices, n_draws=1, seed=0):
    return sampler.pick(Bases.of(matrices), n_draws, np.random.default_rng(seed))


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("backend", ["matchgate", "aer"])
def test_draws_follow_the_dpp(backend, layout):
    X = np.random.default_rng(0).normal(size=(7, 3)) * [1, 5, 0.2]
    sampler = QuantumSampler(backend, layout)
    draws = sampler.sample(X, n_samples=6000, random_state=0)
    assert distance(draws, exact(np.linalg.qr(X)[0])) < 0.04
    assert sampler.runs[0].kept_share == 1


@pytest.mark.parametrize("backend", ["matchgate", "aer"])
def test_draws_below_the_rank_follow_the_k_dpp_on_few_circuits(backend):
    X = np.random.default_rng(1).normal(size=(6, 3)) * [1, 2, 3]
    weights = {rows: np.linalg.det(X[list(rows)] @ X[list(rows)].T) for rows in combinations(range(6), 2)}
    sampler = QuantumSampler(backend)
    draws = sampler.sample(X, k=2, n_samples=5000, random_state=0)
    assert distance(draws, {rows: weight / sum(weights.values()) for rows, weight in weights.items()}) < 0.035
    assert sampler.runs[0].circuits < 25


@pytest.mark.parametrize("backend", ["matchgate", "aer", "fake_hanoi"])
def test_one_call_takes_batches_of_any_shape(backend):
    matrices = [
        random_basis(*shape, seed) for seed, shape in enumerate([(6, 2), (3, 3), (4, 1), (6, 2), (1, 1)])
    ]
    sampler = QuantumSampler(backend, deterministic=True)
    picks = pick(sampler, matrices, n_draws=2)
    for matrix, rows in zip(matrices, picks, strict=True):
        assert rows.tolist() == [mode(matrix) + [-1] * (3 - matrix.shape[1])] * 2
    assert sampler.runs[0].circuits == 3
    assert sampler.runs[0].jobs == (backend != "matchgate")


def test_full_batches_need_no_job():
    sampler = QuantumSampler("aer")
    assert pick(sampler, [np.eye(2)]).tolist() == [[[0, 1]]]
    assert sampler.runs[0].jobs == 0


@pytest.mark.parametrize("backend", ["matchgate", "aer", "fake_hanoi"])
def test_batches_draw_independently_and_a_seed_repeats_them(backend):
    sampler = QuantumSampler(backend)
    matrices = [np.full((2, 1), 0.5**0.5)] * 2
    picks = pick(sampler, matrices, n_draws=500)
    assert 0.4 < (picks[0] == picks[1]).mean() < 0.6
    assert (picks == pick(sampler, matrices, n_draws=500)).all()
    assert (picks != pick(sampler, matrices, n_draws=500, seed=1)).any()


def test_matchgate_takes_the_shots_that_the_mode_needs():
    matrices = [random_basis(n, n // 2, seed) for seed, n in enumerate([8, 11, 14, 16] * 3)]
    picks = pick(QuantumSampler(deterministic=True), matrices)
    for matrix, rows in zip(matrices, picks[:, 0], strict=True):
        assert rows[rows >= 0].tolist() == mode(matrix)


def test_tied_subsets_go_to_the_earliest_rows():
    X = np.array([[1.0, 0], [0, 1], [1, 0], [0, 1], [0, 0]])
    for seed in range(5):
        assert QuantumSampler(deterministic=True).sample(X, random_state=seed).tolist() == [[0, 1]]


def test_the_papers_rule_takes_the_most_frequent_shot():
    sampler = QuantumSampler(deterministic=True, rule="frequent")
    clear, close = np.array([[1.0], [3], [1]]), np.array([[1.0], [1.001], [0.1]])
    assert {sampler.sample(clear, random_state=seed).item() for seed in range(20)} == {1}
    assert {sampler.sample(close, random_state=seed).item() for seed in range(20)} == {0, 1}
    assert sampler.runs[0].shots == 1000


def test_the_samplers_own_seed_varies_a_fit_whose_seed_is_fixed():
    samplers = [QuantumSampler(deterministic=True, rule="frequent", seed=seed) for seed in range(20)]
    assert {sampler.sample([[1.0], [1.001]], random_state=0).item() for sampler in samplers} == {0, 1}


def test_draws_from_400_qubits_and_200_columns():
    basis = random_basis(400, 200)
    draws = QuantumSampler().sample(basis, n_samples=5, random_state=0)
    assert (np.diff(draws, axis=1) > 0).all()
    uniform = np.random.default_rng(0).random((5, 400)).argsort()[:, :200]
    assert np.linalg.slogdet(basis[draws])[1].mean() > np.linalg.slogdet(basis[uniform])[1].mean() + 2


def test_shots_of_the_wrong_weight_are_dropped_and_reported(capsys):
    sampler = QuantumSampler("aer", noise_model=misreading([[1, 0], [0.3, 0.7]]))
    basis = random_basis(5, 2)
    assert distance(sampler.sample(basis, n_samples=3000, random_state=0), exact(basis)) < 0.04
    assert sampler.runs[0].kept_share == pytest.approx(0.49, abs=0.02)
    before, after = capsys.readouterr().err.splitlines()[-2:]
    assert "at most 1 job and 12,000 shots" in before
    assert f"{sampler.runs[0].kept_share:.1%} kept" in after


def test_no_valid_shot_or_too_few_is_an_error():
    with pytest.raises(QuantumRunError, match="no valid shot"):
        QuantumSampler("aer", noise_model=misreading([[1, 0], [1, 0]])).sample(random_basis(4, 2))
    with pytest.raises(QuantumRunError, match="valid shots for 500 draws"):
        QuantumSampler("aer", noise_model=misreading([[1, 0], [0.8, 0.2]])).sample(random_basis(4, 2), 2, 500)


def test_shots_that_miss_the_mode_are_an_error():
    model = NoiseModel()
    for qubit, bit in enumerate([0, 0, 1]):
        model.add_readout_error(ReadoutError([[1 - bit, bit]] * 2), [qubit])
    with pytest.raises(QuantumRunError, match="missed its most probable subset"):
        QuantumSampler("aer", deterministic=True, noise_model=model).sample([[3.0], [2], [1]])


def test_a_mode_beyond_the_shots_is_refused_before_any_job():
    with pytest.raises(InputError, match="cannot support a deterministic pick of 14 rows from 150"):
        QuantumSampler(deterministic=True).sample(random_basis(150, 14))
    sampler, basis = QuantumSampler("aer", shots=100, deterministic=True), random_basis(12, 6)
    with pytest.raises(InputError, match=r"shots=\d+") as refusal:
        sampler.sample(basis)
    assert sampler.runs[0].jobs == 0
    sampler.shots = int(str(refusal.value).split("shots=")[1].split(",")[0])
    assert sampler.sample(basis, random_state=0)[0].tolist() == mode(basis)


@pytest.mark.parametrize(("backend", "rows"), [("fake_manila", 6), ("aer", 150), ("matchgate", 100_000)])
def test_a_batch_wider_than_the_backend_is_refused_up_front(backend, rows):
    with (
        pytest.raises(InputError, match=f"needs {rows:,} qubits"),
        QuantumSampler(backend).running(Workload(1, 1, 1, rows, 2)),
    ):
        pass


def test_parity_fits_one_more_row():
    basis = random_basis(6, 2)
    sampler = QuantumSampler("fake_manila", "parity", deterministic=True)
    assert sampler.sample(basis, random_state=0)[0].tolist() == mode(basis)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"backend": "matchgat"}, "Did you mean 'matchgate'"),
        ({"backend": 3}, "a name or a Qiskit backend"),
        ({"backend": "fake_hanoy"}, "Did you mean 'fake_hanoi'"),
        ({"layout": "ring"}, "Unknown layout"),
        ({"shots": 0}, "shots must be"),
        ({"backend": "aer", "shots": 10**8}, "a job holds"),
        ({"rule": "mode"}, "Unknown rule"),
        ({"rule": "frequent"}, "for deterministic"),
        ({"noise_model": NoiseModel()}, "needs backend='aer'"),
        ({"checkpoint": "jobs"}, "sends no jobs"),
    ],
)
def test_bad_settings_are_refused(settings, message):
    with pytest.raises(InputError, match=message):
        QuantumSampler(**settings).sample(random_basis(3, 1))


def test_copies_work_and_clones_report_to_the_original():
    sampler, basis = QuantumSampler("aer", "parity", deterministic=True), random_basis(4, 2)
    sampler.sample(basis)
    for other in (copy.deepcopy(sampler), clone(sampler, safe=False), pickle.loads(pickle.dumps(sampler))):
        assert repr(other) == "QuantumSampler(backend='aer', layout='parity', deterministic=True)"
        assert other.sample(basis)[0].tolist() == mode(basis)
    assert len(sampler.runs) == 3
