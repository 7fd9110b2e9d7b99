"""The paper's Clifford loaders, C(x) = Σ xᵢ Z₀ … Zᵢ₋₁ Xᵢ: fold x onto one qubit, flip that, and unfold."""

from collections.abc import Callable

import numpy as np

from qstat.arrays import Floats
from qstat.quantum.gates import Step
from qstat.quantum.layout import Layout

# A root qubit, and the gates that fold a vector onto it. An RBS on (a, b) moves b's weight to a.
Fold = tuple[int, list[Step]]


def _diagonal(n: int) -> Fold:
    return 0, [("rbs", (i - 1, i)) for i in range(n - 1, 0, -1)]


def _semi_diagonal(n: int) -> Fold:
    root = (n - 1) // 2
    upper: list[Step] = [("rbs", (i + 1, i)) for i in range(root)]
    lower: list[Step] = [("rbs", (i - 1, i)) for i in range(n - 1, root, -1)]
    return root, upper + lower


def _parallel(n: int) -> Fold:
    return 0, _block(0, n, keep_parity=False)


def _block(low: int, high: int, keep_parity: bool) -> list[Step]:
    """Fold qubits low … high − 1 onto `low`, and if asked leave the parity of the others on low + 1."""
    if high - low < 2:
        return []
    middle = (low + high + 1) // 2
    distant = middle - low > 1
    steps = _block(low, middle, True) + _block(middle, high, keep_parity)
    if distant:
        steps.append(("cz", (low + 1, middle)))
    steps.append(("rbs", (low, middle)))
    if keep_parity and high - middle > 1:
        steps.append(("cx", (middle + 1, middle)))
    if keep_parity and distant:
        steps.append(("cx", (middle, low + 1)))
    return steps


class Loaders(Layout):
    """One loader for each column of the basis."""

    def __init__(self, name: str, fold: Callable[[int], Fold]) -> None:
        self.name = name
        self._fold = fold

    def steps(self, n: int, k: int) -> list[Step]:
        root, fold = self._fold(n)
        signs: list[Step] = [("z", (qubit,)) for qubit in range(root)]
        return [*fold, *signs, ("x", (root,)), *reversed(fold)] * k

    def angles(self, basis: Floats) -> Floats:
        n, k = basis.shape
        weights = basis.copy()
        unfolding = np.empty((k, n - 1))
        edges = (qubits for name, qubits in self._fold(n)[1] if name == "rbs")
        for edge, (parent, child) in enumerate(edges):
            unfolding[:, edge] = np.arctan2(weights[child], weights[parent])
            weights[parent] = np.hypot(weights[child], weights[parent])
        return np.hstack([-unfolding, unfolding[:, ::-1]]).ravel()


LOADERS = (
    Loaders("diagonal", _diagonal),
    Loaders("semi-diagonal", _semi_diagonal),
    Loaders("parallel", _parallel),
)
