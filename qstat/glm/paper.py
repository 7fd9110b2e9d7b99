"""The model of Farrelly, Namuduri and Chukwu, trained on its gate parameters as they describe."""

import os
from numbers import Real
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.utils.validation import check_is_fitted

from qstat.arrays import Floats, Seed
from qstat.errors import InputError, check_count, unknown
from qstat.glm.circuit import Circuit, n_parameters
from qstat.glm.inputs import Encoding, describe_features, open_table
from qstat.glm.readout import GATES
from qstat.glm.saving import save_model
from qstat.glm.strawberry import MAX_AMPLITUDES, circuit_programs, readout_programs, run
from qstat.glm.training import FittedCircuit, Scaling, descend

_START_SPREAD = 0.1


class PaperQGLM(RegressorMixin, BaseEstimator):
    """The circuit's read-out, fitted to the outcome scaled to [−3, 3] by gradient descent on squared error.

    Parameters
    ----------
    gate : {"kerr", "cubic"}, default "kerr"
        The non-Gaussian gate before the read-out.
    n_components : int or None, default 4
        Principal components to keep, one a mode. None gives every column a mode.
    intercept : bool, default True
        Add a constant to the read-out. The paper has none, but without one the Kerr read-out is odd in the
        features and cannot reach the outcome's mean.
    n_steps : int, default 80
        Gradient steps.
    learning_rate : float, default 0.1
        A step's length. With the cubic gate, a step that would raise the loss is halved until it does not.
    shots : int, optional
        Measurements a row, in training and prediction. By default, the exact expectation.
    random_state : int, optional
        Seeds the starting gates and the shots.

    Attributes
    ----------
    circuit_ : Circuit
        The trained gates.
    intercept_ : float
        The constant added to the read-out.
    loss_curve_ : ndarray
        The scaled squared error before each step.

    Examples
    --------
    >>> import qstat
    >>> model = qstat.QGLM.paper(n_steps=10, random_state=0).fit(qstat.datasets.overdispersed(200), "y")
    >>> model.circuit_.n_modes
    4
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
        """Train the gates.

        Parameters
        ----------
        X : DataFrame or array of shape (rows, features)
        y : array or str
            One outcome a row, or the name of a column of X.

        Returns
        -------
        self

        Examples
        --------
        >>> import qstat
        >>> table = qstat.datasets.overdispersed(200)
        >>> X, y = table.drop(columns="y"), table["y"]
        >>> model = qstat.QGLM.paper(n_steps=10, random_state=0).fit(X, y)
        >>> len(model.loss_curve_)
        10
        """
        if self.gate not in GATES:
            raise unknown("gate", self.gate, GATES)
        if not (isinstance(self.learning_rate, Real) and self.learning_rate > 0):
            raise InputError(f"learning_rate must be a positive number, not {self.learning_rate!r}.")
        columns, array = open_table(X, least_rows=2)
        encoding, _ = Encoding.learn(columns, None, True, {"y": y})
        outcome, matrix = encoding.outcome(columns, y, None), encoding.matrix(columns, array).toarray()
        if not matrix.shape[1]:
            raise InputError("The circuit needs at least one predictor.")
        scaling = Scaling.learn(matrix, outcome, self.n_components)
        features, target = scaling.features(matrix), (outcome - scaling.middle) / scaling.unit

        rng, n_modes = self._generator(), features.shape[1]
        circuit = Circuit(n_modes, self.gate, rng.normal(0, _START_SPREAD, n_parameters(n_modes)))
        trained = descend(
            circuit,
            features,
            target,
            lambda present: self._measure(present, features, rng),
            check_count("n_steps", self.n_steps),
            self.learning_rate,
            bool(self.intercept),
        )
        return self._adopt(FittedCircuit(encoding, scaling, *trained))

    def _adopt(self, fitted: FittedCircuit) -> Self:
        self._fitted = fitted
        self.circuit_, self.intercept_, self.loss_curve_ = fitted.circuit, fitted.intercept, fitted.losses
        describe_features(self, fitted.encoding)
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
        return self._fitted.scaling.features(self._fitted.encoding.open(X)[1].toarray())

    def _outcome(self, readout: Floats) -> Floats:
        return self._fitted.scaling.middle + self._fitted.scaling.unit * (readout + self.intercept_)

    def predict(self, X: Any) -> Floats:
        """Predict from the read-out.

        Parameters
        ----------
        X : DataFrame or array of shape (rows, features)

        Returns
        -------
        ndarray
            In the outcome's own units.

        Examples
        --------
        >>> import qstat
        >>> table = qstat.datasets.overdispersed(200)
        >>> X, y = table.drop(columns="y"), table["y"]
        >>> model = qstat.QGLM.paper(n_steps=10, random_state=0).fit(X, y)
        >>> model.predict(X.head()).shape
        (5,)
        """
        features = self._features(X)
        return self._outcome(self._measure(self.circuit_, features, self._generator()))

    def to_strawberryfields(self, X: Any) -> list[Any]:
        """Export the circuit to Strawberry Fields, which needs the `photonic` extra.

        Parameters
        ----------
        X : DataFrame or array of shape (rows, features)

        Returns
        -------
        list of strawberryfields.Program
            One a row. Read x on mode 0 after a Kerr gate, and p after a cubic gate.

        Examples
        --------
        >>> import qstat
        >>> table = qstat.datasets.overdispersed(200)
        >>> X, y = table.drop(columns="y"), table["y"]
        >>> model = qstat.QGLM.paper(n_steps=10, random_state=0).fit(X, y)
        >>> programs = model.to_strawberryfields(X.head(2))  # doctest: +SKIP
        """
        features = self._features(X)
        return circuit_programs(self.circuit_, features)

    def predict_fock(self, X: Any, *, cutoff: int | None = None) -> Floats:
        """Predict on Strawberry Fields' Fock backend: with all modes if they fit, or else mode 0 alone.

        Parameters
        ----------
        X : DataFrame or array of shape (rows, features)
        cutoff : int, optional
            Photon numbers kept in each mode. By default 20 for a small Kerr circuit, and otherwise 80.

        Returns
        -------
        ndarray
            What `predict` gives, but for the error of the cutoff.

        Examples
        --------
        >>> import qstat
        >>> table = qstat.datasets.overdispersed(200)
        >>> X, y = table.drop(columns="y"), table["y"]
        >>> model = qstat.QGLM.paper(n_steps=10, random_state=0).fit(X, y)
        >>> means = model.predict_fock(X.head(2))  # doctest: +SKIP
        """
        features, circuit = self._features(X), self.circuit_
        if cutoff is None:
            cutoff = 20 if circuit.gate == "kerr" and circuit.n_modes <= 4 else 80
        whole = check_count("cutoff", cutoff) ** circuit.n_modes <= MAX_AMPLITUDES
        whole &= circuit.n_modes == 1 or cutoff**4 <= MAX_AMPLITUDES  # A beam splitter's tensor.
        programs = (circuit_programs if whole else readout_programs)(circuit, features)
        return self._outcome(run(programs, cutoff)[:, GATES[circuit.gate].quadrature])

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write a file for `qstat.load`. It holds no data rows.

        Parameters
        ----------
        path : str or Path

        Examples
        --------
        >>> import qstat
        >>> table = qstat.datasets.overdispersed(200)
        >>> X, y = table.drop(columns="y"), table["y"]
        >>> model = qstat.QGLM.paper(n_steps=10, random_state=0).fit(X, y)
        >>> import tempfile
        >>> with tempfile.TemporaryDirectory() as folder:
        ...     model.save(f"{folder}/circuit.qstat")
        ...     qstat.load(f"{folder}/circuit.qstat").gate
        'kerr'
        """
        check_is_fitted(self)
        seed = self.random_state if isinstance(self.random_state, int | np.integer) else None
        save_model(path, {**self.get_params(), "random_state": seed}, self._fitted)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.regressor_tags.poor_score = True  # The recipe stops after a fixed number of steps.
        return tags


def tsne_components(X: Any, n_components: int = 4, random_state: int | None = None) -> Floats:
    """The paper's reduction. It cannot place new rows, so embed the whole table before splitting it.

    Parameters
    ----------
    X : DataFrame or array of shape (rows, features)
    n_components : int, default 4
        The embedding's dimensions.
    random_state : int, optional
        Seeds t-SNE.

    Returns
    -------
    ndarray of shape (rows, n_components)

    Examples
    --------
    >>> import qstat
    >>> from qstat.glm import tsne_components
    >>> tsne_components(qstat.datasets.overdispersed(20), random_state=0).shape
    (20, 4)
    """
    from sklearn.manifold import TSNE
    from sklearn.preprocessing import scale

    columns, array = open_table(X, least_rows=5)
    matrix = Encoding.learn(columns, None, True, {})[0].matrix(columns, array).toarray()
    start = "pca" if matrix.shape[1] >= n_components else "random"
    perplexity = min(30, (len(matrix) - 1) / 3)
    embedding = TSNE(
        n_components, perplexity=perplexity, init=start, method="exact", random_state=random_state
    )
    return embedding.fit_transform(scale(matrix)).astype(float)
