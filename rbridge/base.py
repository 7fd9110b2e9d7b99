"""What all the estimators share: a seed, threads, a time limit and the call to R."""

import warnings
from numbers import Integral
from typing import Any, ClassVar

from sklearn.base import BaseEstimator

from qstat.arrays import Floats, Seed
from qstat.errors import InputError, QstatWarning
from qstat.kernels import thread_count
from qstat.seeds import generator
from rbridge import session
from rbridge.convert import Layout
from rbridge.errors import RError

_LARGEST_SEED = 2**31 - 1


class REstimator(BaseEstimator):
    """The base class of rbridge's estimators, which all take `random_state`, `n_jobs` and `timeout`.

    Examples
    --------
    >>> import rbridge
    >>> isinstance(rbridge.Ranger(), rbridge.REstimator)
    True
    """

    random_state: Seed
    n_jobs: int | None
    timeout: float | None
    seed_: int
    _packages: ClassVar[tuple[str, ...]] = ()

    def packages(self) -> tuple[str, ...]:
        """The R packages that do the work.

        Returns
        -------
        tuple of str
            Their names.
        """
        return self._packages

    def prepare(self) -> None:
        """Start the worker and load the packages now, so that a timed fit pays for neither."""
        session.call("list", packages=self.packages())

    def _begin(self, table: Any) -> Floats:
        # If this fit fails, the last one's model must not be read with the new columns.
        for name in ("model_", "training_"):
            if hasattr(self, name):
                delattr(self, name)
        self.layout_ = Layout.of(table)
        self.n_features_in_ = len(self.layout_.names)
        if isinstance(self.random_state, Integral) and 0 <= int(self.random_state) <= _LARGEST_SEED:
            self.seed_ = int(self.random_state)
        else:
            self.seed_ = int(generator(self.random_state).integers(_LARGEST_SEED))
        return self.layout_.matrix(table)

    def _call(self, function: str, arguments: dict[str, Any], model: Any = None) -> session.Reply:
        threads = thread_count(self.n_jobs)
        if self.timeout is not None and not self.timeout > 0:
            raise InputError(f"timeout must be a number of seconds above 0, not {self.timeout!r}.")
        try:
            reply = session.call(
                function,
                arguments,
                packages=self.packages(),
                model=model,
                seed=self.seed_,
                threads=threads,
                timeout=self.timeout,
            )
        except RError as error:
            raise type(error)(self.layout_.explain(str(error))) from None
        for message in reply.warnings:
            warnings.warn(f"R said: {self.layout_.explain(message)}", QstatWarning, stacklevel=3)
        return reply

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.categorical = tags.input_tags.string = True
        return tags


def given(**options: Any) -> dict[str, Any]:
    """The options that are set, so that R uses its own default for the rest."""
    return {name.replace("_", "."): value for name, value in options.items() if value is not None}
