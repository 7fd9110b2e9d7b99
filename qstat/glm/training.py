"""The paper's recipe: scale the table, then train the circuit's gates by gradient descent."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from qstat.arrays import Floats
from qstat.errors import check_count
from qstat.glm.circuit import Circuit
from qstat.glm.inputs import Encoding

# A displacement of this spread gives a quadrature of spread 1.
_FEATURE_SPREAD = 0.5
_MOST_HALVINGS = 40


@dataclass(frozen=True)
class Scaling:
    """Features are (X − center) · projection, and the outcome is middle + unit · (read-out + intercept)."""

    center: Floats
    projection: Floats
    middle: float
    unit: float

    @classmethod
    def learn(cls, matrix: Floats, y: Floats, n_components: int | None) -> "Scaling":
        center, spread = matrix.mean(axis=0), matrix.std(axis=0)
        projection = np.diag(
            np.divide(1, spread, out=np.zeros(len(spread)), where=np.ptp(matrix, axis=0) > 0)
        )
        if n_components is not None and check_count("n_components", n_components) < matrix.shape[1]:
            _, sizes, axes = np.linalg.svd((matrix - center) @ projection, full_matrices=False)
            count = max(1, min(n_components, int(np.sum(sizes > 1e-8 * sizes[0]))))
            projection = projection @ axes[:count].T * np.sqrt(len(y)) / np.maximum(sizes[:count], 1e-8)
        return cls(
            center, _FEATURE_SPREAD * projection, float(y.max() + y.min()) / 2, float(np.ptp(y)) / 6 or 1.0
        )

    def features(self, matrix: Floats) -> Floats:
        return (matrix - self.center) @ self.projection


@dataclass(frozen=True)
class FittedCircuit:
    encoding: Encoding
    scaling: Scaling
    circuit: Circuit
    intercept: float
    losses: Floats


def descend(
    circuit: Circuit,
    features: Floats,
    target: Floats,
    measure: Callable[[Circuit], Floats],
    n_steps: int,
    rate: float,
    with_intercept: bool,
) -> tuple[Circuit, float, Floats]:
    """The trained circuit, its intercept, and the squared error before each step."""

    def exact_loss(circuit: Circuit, intercept: float) -> float:
        return float(np.mean((circuit.expectation(features) + intercept - target) ** 2))

    intercept, losses, loss = 0.0, [], exact_loss(circuit, 0.0)
    for _ in range(n_steps):
        errors = measure(circuit) + intercept - target
        losses.append(np.mean(errors**2))
        gradient = circuit.gradient(features, 2 * errors / len(errors))
        # The cubic read-out grows with the square of a far row, so a full step can overshoot without limit.
        for length in rate * 0.5 ** np.arange(_MOST_HALVINGS):
            trial = replace(circuit, parameters=circuit.parameters - length * gradient)
            moved = float(intercept - length * 2 * errors.mean() * with_intercept)
            with np.errstate(all="ignore"):
                if (trial_loss := exact_loss(trial, moved)) <= loss:
                    circuit, intercept, loss = trial, moved, trial_loss
                    break
    return circuit, intercept, np.array(losses)
