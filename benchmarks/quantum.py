"""The DPP circuits: their size, their error under noise, the simulator's speed, and the paper's runs."""

import argparse
from functools import partial
from itertools import combinations

import numpy as np
import pandas as pd
from qiskit import transpile

import qstat
from benchmarks.common import once, parser_for, run_parts, seconds
from benchmarks.interfaces import ROOT
from qstat.arrays import Floats
from qstat.compare.papers.printed import TREES_BY_BATCH_SIZE
from qstat.datasets import synthetic
from qstat.quantum import (
    LAYOUTS,
    QuantumSampler,
    Usage,
    clifford_loader,
    dpp_circuit,
    resources,
    selection,
    simulate,
)
from qstat.quantum.circuits import layout_named
from qstat.quantum.runner import Request

DEVICE = "fake_hanoi"


def random_basis(n: int, k: int, seed: int = 0) -> Floats:
    return np.linalg.qr(np.random.default_rng(seed).normal(size=(n, k)))[0]


def size(options: argparse.Namespace) -> pd.DataFrame:
    """Gates, counted from the circuits"""
    on_device = resources(10, 2, DEVICE)[["two_qubit_gates", "two_qubit_depth"]]
    parts = {"10 × 2": resources(10, 2), DEVICE: on_device, "150 × 14": resources(150, 14)}
    return pd.concat([part.add_prefix(f"{name}: ") for name, part in parts.items()], axis=1)


def noise(options: argparse.Namespace) -> pd.DataFrame:
    """Random 10 × 2 bases on fake_hanoi: distance over 100,000 shots, and the mode from each 1,000 of them"""
    from qstat.quantum.jobs import JobRunner

    pairs = np.array(list(combinations(range(10), 2)))
    rows = []
    for name in LAYOUTS:
        layout, scores = layout_named(name), []
        runner = JobRunner(layout, DEVICE, None, None, seedless=False)
        for seed in range(options.bases):
            basis = random_basis(10, 2, seed)
            chances = np.linalg.det(basis[pairs]) ** 2
            order = selection.by_leverage(basis)
            request = Request((10, 2), layout.angles(basis[order]), 100_000)
            (shots,) = runner.run([request], np.random.default_rng(seed), Usage())
            runs = [
                selection.valid_subsets(flags, shots.counts[:1000], order, 2)
                for flags in np.split(layout.decode(shots.bits, 2), 100)
            ]
            valid = np.concatenate([subsets for subsets, _ in runs])
            seen = np.bincount(valid @ [10, 1], minlength=100)[pairs @ [10, 1]] / len(valid)
            mode = pairs[chances.argmax()]
            by_determinant = np.mean(
                [(selection.most_probable(run[0], basis)[0] == mode).all() for run in runs]
            )
            by_count = np.mean([(selection.most_frequent(*run) == mode).all() for run in runs])
            scores.append((len(valid) / 100_000, abs(seen - chances).sum() / 2, by_determinant, by_count))
        columns = ("shots kept", "distance", "mode by determinant", "mode by frequency")
        rows.append({"layout": name} | dict(zip(columns, np.mean(scores, axis=0), strict=True)))
    return pd.DataFrame(rows)


def speed(options: argparse.Namespace) -> pd.DataFrame:
    """Seconds for 1,000 shots of one Givens circuit. Aer's transpiling is not counted"""
    from qiskit_aer import AerSimulator

    simulate(dpp_circuit(random_basis(4, 2)))
    rows = []
    # A matrix product state is Aer's best method for few columns. At half filling it is by far the slower.
    cases = [(n, k, "statevector") for n, k in ((16, 8), (24, 2), (24, 12))]
    for n, k, method in (*cases, (16, 8, "matrix_product_state"), (24, 2, "matrix_product_state")):
        circuit = dpp_circuit(random_basis(n, k))
        aer = AerSimulator(method=method, max_parallel_threads=options.threads)
        ready = transpile(circuit.measure_all(inplace=False), aer)
        ours = seconds(partial(simulate, circuit))
        theirs = seconds(lambda aer=aer, ready=ready: aer.run(ready, shots=1000).result(), 3)
        times = {"matchgate": ours, "Aer": theirs, "ratio": theirs / ours}
        rows.append({"circuit": f"{n} × {k}", "Aer's method": method, **times})
    return pd.DataFrame(rows)


def wide(options: argparse.Namespace) -> pd.DataFrame:
    """Seconds on matchgate for the sizes that the paper leaves to future hardware"""
    simulate(dpp_circuit(random_basis(4, 2)))
    rows = []
    for n, k in ((150, 14), (400, 200)):
        for layout in LAYOUTS:
            sample = QuantumSampler(layout=layout, verbose=False).sample
            first, later = (once(partial(sample, random_basis(n, k, seed), k, 10)) for seed in range(2))
            rows.append({"case": f"10 draws, {n} × {k}, {layout}", "first call": first, "later calls": later})
    imputer = qstat.DPPMissForest.paper(sampler=QuantumSampler(verbose=False), random_state=0)
    imputer.set_params(n_jobs=options.threads, progress=False)
    table = with_blanks(synthetic(1500, 15).drop(columns="outcome"))
    first, later = (once(partial(imputer.fit_transform, table)) for _ in range(2))
    rows.append({"case": "impute 1500 × 15, batches of up to 150", "first call": first, "later calls": later})
    return pd.DataFrame(rows)


def with_blanks(table: pd.DataFrame) -> pd.DataFrame:
    return table.mask(np.random.default_rng(0).random(table.shape) < 0.2)


def paper(options: argparse.Namespace) -> pd.DataFrame:
    """The paper's reduced experiment: 100 × 3, a fifth of the cells hidden, XGBoost on three folds"""
    from sklearn.model_selection import KFold, cross_val_score
    from xgboost import XGBClassifier

    table = synthetic(100, 3)
    features, rows = with_blanks(table.drop(columns="outcome")), []
    for batch_size, trees in TREES_BY_BATCH_SIZE.items():
        for backend in ("matchgate", "aer", DEVICE):
            sampler = QuantumSampler(backend, deterministic=True, verbose=False)
            imputer = qstat.DPPMissForest.paper(sampler=sampler, batch_size=batch_size, n_estimators=trees)
            filled = imputer.set_params(progress=False).fit_transform(features)
            model = XGBClassifier(n_jobs=options.threads)
            auc = cross_val_score(model, filled, table["outcome"], cv=KFold(3), scoring="roc_auc").mean()
            (used,) = sampler.runs
            cost = {"jobs": used.jobs, "circuits": used.circuits, "shots kept": used.kept_share}
            rows.append({"batch": batch_size, "trees": trees, "backend": backend, **cost, "AUC": auc})
    return pd.DataFrame(rows)


def drawings(options: argparse.Namespace) -> pd.DataFrame:
    """The manual's pictures of circuits, redrawn in docs/images"""
    from matplotlib import pyplot

    basis = random_basis(5, 2)
    circuits = {name: clifford_loader(random_basis(6, 1)[:, 0], name) for name in LAYOUTS[:3]}
    circuits |= {name: dpp_circuit(basis, name) for name in LAYOUTS[3:]}
    style = {"displaytext": {"rbs": "RBS"}, "displaycolor": {"rbs": ("#0f62fe", "#ffffff")}}
    for name, circuit in circuits.items():
        figure = circuit.draw("mpl", style=style, fold=-1)
        figure.savefig(ROOT / "docs" / "images" / f"circuit-{name}.png", dpi=80, bbox_inches="tight")
        pyplot.close(figure)
    return pd.DataFrame({"layout": list(circuits)})


if __name__ == "__main__":
    parser = parser_for(__doc__, threads=1)
    parser.add_argument("--bases", type=int, default=30, help="random bases for each layout under noise")
    run_parts(parser, [size, noise, speed, wide, paper, drawings])
