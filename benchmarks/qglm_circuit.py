"""The circuit's forward pass in closed form beside Strawberry Fields. Run it with the `photonic` extra."""

import argparse
from functools import partial
from timeit import repeat

import numpy as np
from threadpoolctl import threadpool_limits

from qstat.errors import require
from qstat.glm import strawberry
from qstat.glm.circuit import Circuit, n_parameters
from qstat.glm.readout import GATES

_MODES, _CUTOFF, _ROWS, _FOCK_ROWS = 4, 10, 10_000, 20


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--threads", type=int, default=1)
    options = parser.parse_args()
    require("strawberryfields", "photonic")
    rng = np.random.default_rng(0)
    print(f"{_MODES} modes at the paper's cutoff of {_CUTOFF}, {options.threads} thread(s), best of 5.\n")
    print(f"| Gate | Closed form, a row of {_ROWS:,} | Fock backend, a row | Ratio | Largest difference |")
    print("| --- | ---: | ---: | ---: | ---: |")
    with threadpool_limits(options.threads):
        for gate in GATES:
            # Small values keep the state within the cutoff. They change neither side's work.
            circuit = Circuit(_MODES, gate, rng.normal(0, 0.02, n_parameters(_MODES)))
            X = rng.normal(0, 0.1, (_ROWS, _MODES))
            fock = partial(strawberry.run, strawberry.circuit_programs(circuit, X[:_FOCK_ROWS]), _CUTOFF)
            difference = np.abs(fock()[:, GATES[gate].quadrature] - circuit.expectation(X[:_FOCK_ROWS])).max()
            ours = min(repeat(partial(circuit.expectation, X), number=10)) / 10 / _ROWS
            theirs = min(repeat(fock, number=1)) / _FOCK_ROWS
            print(
                f"| {gate} | {ours * 1e6:.3f} µs | {theirs * 1e3:.1f} ms "
                f"| {theirs / ours:,.0f}× | {difference:.0e} |"
            )


if __name__ == "__main__":
    main()
