"""DPP circuits by the name of their layout, and what they cost."""

from collections.abc import Mapping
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

    Parameters
    ----------
    basis : array of shape (n, k)
        With orthogonal columns of length 1. For a data matrix X, pass `numpy.linalg.qr(X)[0]`.
    layout : {"givens", "parity", "diagonal", "semi-diagonal", "parallel"}, default "givens"
        How the circuit is built.

    Returns
    -------
    QuantumCircuit
        On n qubits, or n − 1 in the parity layout. `decode` turns its shots into rows.

    Examples
    --------
    >>> from qstat.quantum import dpp_circuit
    >>> dict(dpp_circuit([[0.6], [0.0], [0.8]]).count_ops())
    {'rbs': 2, 'x': 1}
    """
    family, matrix = layout_named(layout), _orthonormal(basis)
    n, k = matrix.shape
    return family.circuit(n, k, family.angles(matrix).tolist())


def decode(counts: Mapping[str, int], k: int, layout: str = "givens") -> dict[tuple[int, ...], int]:
    """Turn the counts of a measured `dpp_circuit` into the sets of rows that they picked.

    Parameters
    ----------
    counts : dict
        Qiskit's counts: how often each bit string was measured, with qubit 0 on the right.
    k : int
        The number of columns in the circuit's basis.
    layout : str, default "givens"
        The circuit's layout. In "parity", a bit is not a row.

    Returns
    -------
    dict
        How often each set of rows was picked. A set that does not have k rows was spoilt by noise.

    Examples
    --------
    >>> from qstat.quantum import decode
    >>> decode({"011": 70, "101": 30}, k=2)
    {(0, 1): 70, (0, 2): 30}
    >>> decode({"01": 70, "11": 30}, k=2, layout="parity")
    {(0, 1): 70, (0, 2): 30}
    """
    family, k = layout_named(layout), check_count("k", k)
    if not isinstance(counts, Mapping) or not all(
        isinstance(key, str) and set(key) <= {"0", "1"} for key in counts
    ):
        raise InputError(
            "counts must map bit strings such as '0110' to numbers, as Qiskit's get_counts() does."
        )
    if len({len(key) for key in counts}) != 1:
        raise InputError("counts must hold at least one bit string, and all must have the same length.")
    picked = family.decode(np.array([list(reversed(key)) for key in counts]) == "1", k)
    return {
        tuple(np.flatnonzero(rows).tolist()): count
        for rows, count in zip(picked, counts.values(), strict=True)
    }


def clifford_loader(x: ArrayLike, layout: str = "diagonal") -> QuantumCircuit:
    """The circuit of Σ xᵢ Z₀ … Zᵢ₋₁ Xᵢ for a unit vector x.

    Parameters
    ----------
    x : array of shape (n,)
        Of length 1.
    layout : {"diagonal", "semi-diagonal", "parallel"}, default "diagonal"
        One of the paper's three loaders.

    Returns
    -------
    QuantumCircuit
        On n qubits, unmeasured.

    Examples
    --------
    >>> from qstat.quantum import clifford_loader
    >>> [gate.name for gate in clifford_loader([0.6, 0.8])]
    ['rbs', 'x', 'rbs']
    """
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
    """Count what each layout's circuit costs, to choose one for a device.

    Parameters
    ----------
    n : int
        The rows of a batch.
    k : int
        The rows to pick, fewer than n.
    backend : str or BackendV2, optional
        Count this device's own gates, after transpiling. Without one, an RBS is one two-qubit gate.

    Returns
    -------
    DataFrame
        A row for each layout, with its `qubits`, `rbs_gates`, `two_qubit_gates` and `two_qubit_depth`.

    Examples
    --------
    >>> from qstat.quantum import resources
    >>> resources(10, 2).loc["givens"].to_dict()
    {'qubits': 10, 'rbs_gates': 16, 'two_qubit_gates': 16, 'two_qubit_depth': 9}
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
