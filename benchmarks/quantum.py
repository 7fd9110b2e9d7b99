"""The DPP circuits: their size, their error under noise, the simulator's speed, and the paper's runs."""

import argparse
import os
from collections.abc import Callable
from itertools import combinations
from pathlib import Path
from time import perf_counter
from typing import Any

import numpy as np
import pandas as pd
from qiskit import transpile
from threadpoolctl import threadpool_limits

import qstat
from qstat.arrays import Floats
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
TREES_BY_BATCH = {7: 2, 8: 3, 10: 4}

Rows = list[dict[str, Any]]


def random_basis(n: int, k: int, seed: int = 0) -> Floats:
    return np.linalg.qr(np.random.default_rng(seed).normal(size=(n, k)))[0]


def seconds(work: Callable[..., Any], *arguments: Any) -> float:
    started = perf_counter()
    work(*arguments)
    return perf_counter() - started


def size(options: argparse.Namespace) -> Rows:
    """Gates, counted from the circuits"""
    on_device = resources(10, 2, DEVICE)[["two_qubit_gates", "two_qubit_depth"]]
    parts = {"10 × 2": resources(10, 2), DEVICE: on_device, "150 × 14": resources(150, 14)}
    table = pd.concat([part.add_prefix(f"{name}: ") for name, part in parts.items()], axis=1)
    return table.reset_index().to_dict("records")


def noise(options: argparse.Namespace) -> Rows:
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
    return rows


def speed(options: argparse.Namespace) -> Rows:
    """Seconds for 1,000 shots of one Givens circuit, best of three. Aer's transpiling is not counted"""
    from qiskit_aer import AerSimulator

    simulate(dpp_circuit(random_basis(4, 2)))
    rows = []
    # A matrix product state is Aer's best method for few columns. At half filling it is by far the slower.
    cases = [(n, k, "statevector") for n, k in ((16, 8), (24, 2), (24, 12))]
    for n, k, method in (*cases, (16, 8, "matrix_product_state"), (24, 2, "matrix_product_state")):
        circuit = dpp_circuit(random_basis(n, k))
        aer = AerSimulator(method=method, max_parallel_threads=options.threads)
        ready = transpile(circuit.measure_all(inplace=False), aer)
        ours = min(seconds(simulate, circuit) for _ in range(3))
        theirs = min(
            seconds(lambda on, what: on.run(what, shots=1000).result(), aer, ready) for _ in range(3)
        )
        times = {"matchgate": ours, "Aer": theirs, "ratio": theirs / ours}
        rows.append({"circuit": f"{n} × {k}", "Aer's method": method, **times})
    return rows


def wide(options: argparse.Namespace) -> Rows:
    """Seconds on matchgate for the sizes that the paper leaves to future hardware"""
    simulate(dpp_circuit(random_basis(4, 2)))
    rows = []
    for n, k in ((150, 14), (400, 200)):
        for layout in LAYOUTS:
            sample = QuantumSampler(layout=layout, verbose=False).sample
            first, later = (seconds(sample, random_basis(n, k, seed), k, 10) for seed in range(2))
            rows.append({"case": f"10 draws, {n} × {k}, {layout}", "first call": first, "later calls": later})
    imputer = qstat.DPPMissForest.paper(sampler=QuantumSampler(verbose=False), random_state=0)
    imputer.set_params(n_jobs=options.threads, progress=False)
    table = with_blanks(synthetic(1500, 15).drop(columns="outcome"))
    first, later = (seconds(imputer.fit_transform, table) for _ in range(2))
    return [
        *rows,
        {"case": "impute 1500 × 15, batches of up to 150", "first call": first, "later calls": later},
    ]


def with_blanks(table: pd.DataFrame) -> pd.DataFrame:
    return table.mask(np.random.default_rng(0).random(table.shape) < 0.2)


def paper(options: argparse.Namespace) -> Rows:
    """The paper's reduced experiment: 100 × 3, a fifth of the cells hidden, XGBoost on three folds"""
    from sklearn.model_selection import KFold, cross_val_score
    from xgboost import XGBClassifier

    table = synthetic(100, 3)
    features, rows = with_blanks(table.drop(columns="outcome")), []
    for batch_size, trees in TREES_BY_BATCH.items():
        for backend in ("matchgate", "aer", DEVICE):
            sampler = QuantumSampler(backend, deterministic=True, verbose=False)
            imputer = qstat.DPPMissForest.paper(sampler=sampler, batch_size=batch_size, n_estimators=trees)
            filled = imputer.set_params(progress=False).fit_transform(features)
            model = XGBClassifier(n_jobs=options.threads)
            auc = cross_val_score(model, filled, table["outcome"], cv=KFold(3), scoring="roc_auc").mean()
            (used,) = sampler.runs
            cost = {"jobs": used.jobs, "circuits": used.circuits, "shots kept": used.kept_share}
            rows.append({"batch": batch_size, "trees": trees, "backend": backend, **cost, "AUC": auc})
    return rows


def draw(folder: Path) -> None:
    from matplotlib import pyplot

    basis = random_basis(5, 2)
    circuits = {name: clifford_loader(random_basis(6, 1)[:, 0], name) for name in LAYOUTS[:3]}
    circuits |= {name: dpp_circuit(basis, name) for name in LAYOUTS[3:]}
    style = {"displaytext": {"rbs": "RBS"}, "displaycolor": {"rbs": ("#0f62fe", "#ffffff")}}
    for name, circuit in circuits.items():
        figure = circuit.draw("mpl", style=style, fold=-1)
        figure.savefig(folder / f"circuit-{name}.png", dpi=80, bbox_inches="tight")
        pyplot.close(figure)


def main() -> None:
    parts = {part.__name__: part for part in (size, noise, speed, wide, paper)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=parts, default=list(parts))
    parser.add_argument("--threads", type=int, default=1)
    parser.add_argument("--bases", type=int, default=30, help="random bases for each layout under noise")
    parser.add_argument("--draw", type=Path, metavar="FOLDER", help="only draw the manual's circuits")
    options = parser.parse_args()
    if options.draw:
        draw(options.draw)
        return
    os.environ["OMP_NUM_THREADS"] = str(options.threads)
    for name in options.only:
        with threadpool_limits(options.threads):
            rows = parts[name](options)
        print(f"\n{parts[name].__doc__}.\n\n| {' | '.join(rows[0])} |\n|{' --- |' * len(rows[0])}")
        for row in rows:
            cells = (f"{value:.4g}" if isinstance(value, float) else str(value) for value in row.values())
            print(f"| {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
