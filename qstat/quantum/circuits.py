"""DPP circuits by the name of their layout, and what they cost."""

from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike
from qiskit.circuit import QuantumCircuit

from qstat.arrays import Floats
from qstat.errors import InputError, check_count, unknown
from qstat.quantum.givens import Givens, Parity
from qstat.quantum.layout import Layout
from qstat.quantum.loaders import LOADERS

if TYPE_CHECKING:
    import pandas as pd
    from qiskit.providers import BackendV2

_BY_NAME = {layout.name: layout for layout in (*LOADERS, Givens(), Parity())}
LAYOUTS = tuple(_BY_NAME)


def layout_named(name: str) -> Layout:
    if name not in LAYOUTS:
        raise unknown("layout", name, LAYOUTS)
    return _BY_NAME[name]


def dpp_circuit(basis: ArrayLike, layout: str = "givens") -> QuantumCircuit:
    """The unmeasured circuit that picks the rows S of an orthonormal n × k basis with probability det(A_S)².

    Row i is qubit i, except in the parity layout, where qubit i holds the parity of rows 0 … i.
    """
    family, matrix = layout_named(layout), _orthonormal(basis)
    n, k = matrix.shape
    return family.circuit(n, k, family.angles(matrix).tolist())


def clifford_loader(x: ArrayLike, layout: str = "diagonal") -> QuantumCircuit:
    """The circuit of Σ xᵢ Z₀ … Zᵢ₋₁ Xᵢ for a unit vector x."""
    names = [loader.name for loader in LOADERS]
    if layout not in names:
        raise unknown("loader", layout, names)
    if np.ndim(x) != 1:
        raise InputError(f"x must be a vector; its shape is {np.shape(x)}.")
    circuit = dpp_circuit(np.reshape(x, (-1, 1)), layout)
    if np.size(x) == 1 and np.asarray(x, dtype=float)[0] < 0:
        circuit.global_phase = np.pi  # One qubit has no rotation to carry the sign.
    return circuit


def resources(n: int, k: int, backend: "str | BackendV2 | None" = None) -> "pd.DataFrame":
    """A row for each layout's n × k circuit: its qubits, RBS gates, two-qubit gates and two-qubit depth.

    Without a backend, an RBS is one two-qubit gate. With one, the last two columns count the device's own
    gates in the transpiled circuit.
    """
    import pandas as pd

    from qstat.quantum.devices import find_backend, transpiled

    check_count("n", n, least=check_count("k", k) + 1)
    device = None if backend is None else find_backend(backend)
    rows = {}
    for name, layout in _BY_NAME.items():
        template = layout.template(n, k)
        circuit = template if device is None else transpiled(template, device)
        rows[name] = {
            "qubits": template.num_qubits,
            "rbs_gates": template.count_ops().get("rbs", 0),
            "two_qubit_gates": circuit.num_nonlocal_gates(),
            "two_qubit_depth": circuit.depth(lambda gate: len(gate.qubits) == 2),
        }
    return pd.DataFrame.from_dict(rows, orient="index").rename_axis("layout")


def _orthonormal(basis: ArrayLike) -> Floats:
    if np.iscomplexobj(basis):
        raise InputError("The basis must be real.")
    try:
        matrix = np.array(basis, dtype=np.float64, order="C")
    except (TypeError, ValueError) as error:
        raise InputError(f"The basis must hold numbers only ({error}).") from error
    if matrix.ndim != 2 or not 1 <= matrix.shape[1] <= matrix.shape[0]:
        raise InputError(f"The basis must be an n × k matrix with 1 ≤ k ≤ n; its shape is {matrix.shape}.")
    if not np.isfinite(matrix).all():
        raise InputError("The basis holds a blank or infinite value.")
    if not np.allclose(matrix.T @ matrix, np.eye(matrix.shape[1]), rtol=0, atol=1e-6):
        raise InputError(
            "The basis must have orthogonal columns of length 1. For a data matrix X, pass "
            "numpy.linalg.qr(X)[0], or call QuantumSampler().sample(X)."
        )
    return matrix
