"""The circuit's forward pass in closed form beside Strawberry Fields. Run it with the `photonic` extra."""

import argparse
from functools import partial

import numpy as np
import pandas as pd

from benchmarks.common import parser_for, run_parts, seconds
from qstat.errors import require
from qstat.glm import strawberry
from qstat.glm.circuit import Circuit, n_parameters
from qstat.glm.readout import GATES

_MODES, _CUTOFF, _ROWS, _FOCK_ROWS = 4, 10, 10_000, 20


def forward(options: argparse.Namespace) -> pd.DataFrame:
    """Microseconds a row on four modes, at the paper's cutoff of 10"""
    require("strawberryfields", "photonic")
    rng, rows = np.random.default_rng(0), {}
    for gate in GATES:
        # Small values keep the state within the cutoff. They change neither side's work.
        circuit = Circuit(_MODES, gate, rng.normal(0, 0.02, n_parameters(_MODES)))
        X = rng.normal(0, 0.1, (_ROWS, _MODES))
        fock = partial(strawberry.run, strawberry.circuit_programs(circuit, X[:_FOCK_ROWS]), _CUTOFF)
        difference = np.abs(fock()[:, GATES[gate].quadrature] - circuit.expectation(X[:_FOCK_ROWS])).max()
        ours, theirs = seconds(partial(circuit.expectation, X)) / _ROWS, seconds(fock, 3) / _FOCK_ROWS
        times = {"closed form": 1e6 * ours, "Fock backend": 1e6 * theirs, "ratio": theirs / ours}
        rows[gate] = times | {"largest difference": difference}
    return pd.DataFrame(rows).T.rename_axis("gate")


if __name__ == "__main__":
    run_parts(parser_for(__doc__, threads=1), [forward])
