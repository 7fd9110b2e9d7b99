"""The paper's recipe: scale the table, then train the circuit's gates by gradient descent."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from qstat.arrays import Floats
from qstat.errors import InputError, check_count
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
    intercept, losses = 0.0, []
    with np.errstate(all="ignore"):
        for _ in range(n_steps):
            errors = measure(circuit) + intercept - target
            losses.append(np.mean(errors**2))
            if not losses[-1] < 100 * (losses[0] + 1):
                raise InputError("The fit did not converge: the loss grew. Lower learning_rate.")
            step = rate * circuit.gradient(features, 2 * errors / len(errors))
            intercept -= rate * 2 * float(errors.mean()) * with_intercept
            if circuit.gate == "cubic":
                step = _shortened(step, circuit, features, target - intercept)
            circuit = replace(circuit, parameters=circuit.parameters - step)
    return circuit, intercept, np.array(losses)


def _shortened(step: Floats, circuit: Circuit, features: Floats, target: Floats) -> Floats:
    """Halve a step until it lowers the loss: the cubic read-out grows with the square of a far row."""

    def loss(step: Floats) -> float:
        moved = replace(circuit, parameters=circuit.parameters - step)
        return float(np.mean((moved.expectation(features) - target) ** 2))

    present, steps = loss(0 * step), (step / 2**count for count in range(_MOST_HALVINGS))
    return next((shorter for shorter in steps if loss(shorter) <= present), 0 * step)
