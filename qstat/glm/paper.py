"""The model of Farrelly, Namuduri and Chukwu, trained on its gate parameters as they describe."""

import os
from dataclasses import asdict, dataclass, replace
from numbers import Real
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.utils.validation import check_is_fitted

from qstat import archive
from qstat.arrays import Floats, Seed
from qstat.errors import InputError, check_count, unknown
from qstat.glm import strawberry
from qstat.glm.circuit import Circuit, n_parameters
from qstat.glm.inputs import Encoding, describe_features, open_table
from qstat.glm.readout import GATES

# A displacement of this spread gives a quadrature of spread 1.
_FEATURE_SPREAD = 0.5
_START_SPREAD = 0.1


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


class PaperQGLM(RegressorMixin, BaseEstimator):
    """The circuit's read-out, fitted to the outcome scaled to [−3, 3] by gradient descent on squared error.

    gate: "kerr" or "cubic".
    n_components: principal components to keep, one a mode. None gives every column a mode.
    intercept: adds a constant to the read-out. The paper has none, but without one the Kerr
        read-out is odd in the features and cannot reach the outcome's mean.
    shots: measurements a row, in training and prediction. None is the exact expectation.
    """

    def __init__(
        self,
        *,
        gate: str = "kerr",
        n_components: int | None = 4,
        intercept: bool = True,
        n_steps: int = 80,
        learning_rate: float = 0.1,
        shots: int | None = None,
        random_state: Seed = None,
    ) -> None:
        self.gate = gate
        self.n_components = n_components
        self.intercept = intercept
        self.n_steps = n_steps
        self.learning_rate = learning_rate
        self.shots = shots
        self.random_state = random_state

    def fit(self, X: Any, y: Any) -> Self:
        if self.gate not in GATES:
            raise unknown("gate", self.gate, GATES)
        if not (isinstance(self.learning_rate, Real) and self.learning_rate > 0):
            raise InputError(f"learning_rate must be a positive number, not {self.learning_rate!r}.")
        columns, array = open_table(X, least_rows=2)
        encoding, _ = Encoding.learn(columns, None, True, {"y": y})
        outcome, matrix = encoding.outcome(columns, y, None), encoding.matrix(columns, array)
        if not matrix.shape[1]:
            raise InputError("The circuit needs at least one predictor.")
        scaling = Scaling.learn(matrix, outcome, self.n_components)
        features, target = scaling.features(matrix), (outcome - scaling.middle) / scaling.unit

        rng, n_modes = self._generator(), features.shape[1]
        circuit = Circuit(n_modes, self.gate, rng.normal(0, _START_SPREAD, n_parameters(n_modes)))
        intercept, losses = 0.0, []
        with np.errstate(over="ignore", invalid="ignore"):
            for _ in range(check_count("n_steps", self.n_steps)):
                errors = self._measure(circuit, features, rng) + intercept - target
                losses.append(np.mean(errors**2))
                if not losses[-1] < 100 * (losses[0] + 1):
                    raise InputError("The fit did not converge: the loss grew. Lower learning_rate.")
                step = self.learning_rate * circuit.gradient(features, 2 * errors / len(errors))
                circuit = replace(circuit, parameters=circuit.parameters - step)
                intercept -= self.learning_rate * 2 * errors.mean() * bool(self.intercept)
        return self._adopt(encoding, scaling, circuit, float(intercept), np.array(losses))

    def _adopt(
        self, encoding: Encoding, scaling: Scaling, circuit: Circuit, intercept: float, losses: Floats
    ) -> Self:
        self._encoding, self._scaling = encoding, scaling
        self.circuit_, self.intercept_, self.loss_curve_ = circuit, intercept, losses
        describe_features(self, encoding)
        return self

    def _generator(self) -> np.random.Generator:
        seed = self.random_state
        return np.random.default_rng(seed.randint(2**31) if isinstance(seed, np.random.RandomState) else seed)

    def _measure(self, circuit: Circuit, features: Floats, rng: np.random.Generator) -> Floats:
        """The mean of many shots is drawn as a normal with the exact mean and variance."""
        exact = circuit.expectation(features)
        if self.shots is None:
            return exact
        return rng.normal(exact, np.sqrt(circuit.variance(features) / check_count("shots", self.shots)))

    def _features(self, X: Any) -> Floats:
        check_is_fitted(self)
        return self._scaling.features(self._encoding.open(X)[1])

    def _outcome(self, readout: Floats) -> Floats:
        return self._scaling.middle + self._scaling.unit * (readout + self.intercept_)

    def predict(self, X: Any) -> Floats:
        """In the outcome's own units."""
        features = self._features(X)
        return self._outcome(self._measure(self.circuit_, features, self._generator()))

    def to_strawberryfields(self, X: Any) -> list[Any]:
        """One program a row. Read x on mode 0 after a Kerr gate, and p after a cubic gate."""
        features = self._features(X)
        return strawberry.circuit_programs(self.circuit_, features)

    def predict_fock(self, X: Any, *, cutoff: int | None = None) -> Floats:
        """Predict on Strawberry Fields' Fock backend: with all modes if they fit, or else mode 0 alone."""
        features, circuit = self._features(X), self.circuit_
        if cutoff is None:
            cutoff = 20 if circuit.gate == "kerr" and circuit.n_modes <= 4 else 80
        whole = check_count("cutoff", cutoff) ** circuit.n_modes <= strawberry.MAX_AMPLITUDES
        whole &= circuit.n_modes == 1 or cutoff**4 <= strawberry.MAX_AMPLITUDES  # A beam splitter's tensor.
        programs = (strawberry.circuit_programs if whole else strawberry.readout_programs)(circuit, features)
        return self._outcome(strawberry.run(programs, cutoff)[:, GATES[circuit.gate].quadrature])

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write a file for `qstat.load`. It holds no data rows."""
        check_is_fitted(self)
        seed = self.random_state if isinstance(self.random_state, int | np.integer) else None
        state = {
            "model": "paper",
            "options": {**self.get_params(), "random_state": seed},
            "encoding": self._encoding.state(),
            "scaling": asdict(self._scaling),
            "circuit": asdict(self.circuit_),
            "intercept": self.intercept_,
            "losses": self.loss_curve_,
        }
        archive.save(path, "qglm", state)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.regressor_tags.poor_score = True  # The recipe stops after a fixed number of steps.
        return tags

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> Self:
        parts = (
            Encoding.from_state(state["encoding"]),
            Scaling(**state["scaling"]),
            Circuit(**state["circuit"]),
        )
        return cls(**state["options"])._adopt(*parts, state["intercept"], state["losses"])


def tsne_components(X: Any, n_components: int = 4, random_state: int | None = None) -> Floats:
    """The paper's reduction. It cannot place new rows, so embed the whole table before splitting it."""
    from sklearn.manifold import TSNE
    from sklearn.preprocessing import scale

    columns, array = open_table(X, least_rows=5)
    matrix = Encoding.learn(columns, None, True, {})[0].matrix(columns, array)
    start = "pca" if matrix.shape[1] >= n_components else "random"
    perplexity = min(30, (len(matrix) - 1) / 3)
    embedding = TSNE(
        n_components, perplexity=perplexity, init=start, method="exact", random_state=random_state
    )
    return embedding.fit_transform(scale(matrix)).astype(float)
