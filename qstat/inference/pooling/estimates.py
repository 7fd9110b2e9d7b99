"""What pooling needs to know of one fitted model."""

from dataclasses import dataclass, field
from typing import Any

from qstat.arrays import Floats
from qstat.errors import InputError

_RATIO_LINKS = ("identity", "log", "logit", "cloglog")  # Identity, since the outcome may be a logarithm.


@dataclass(frozen=True)
class Estimates:
    terms: list[Any]
    values: Floats
    covariance: Floats  # NaN where the model does not report it
    df: float | Floats  # for all terms or for each, had there been no blank
    scale: str = "identity"
    equations: list[str] | None = None  # each term's, if the model has several
    n_ancillary: int = 0  # so many last terms, such as a dispersion, are no effects
    components: dict[str, float] = field(default_factory=dict)  # variances that come with no standard error
    learned_link: bool = False  # then a ratio differs from row to row

    @property
    def names(self) -> list[Any]:
        if self.equations is None:
            return self.terms
        return [f"{equation}: {term}" for equation, term in zip(self.equations, self.terms, strict=True)]

    @property
    def has_ratios(self) -> bool:
        return self.scale in _RATIO_LINKS


def classes(thing: Any, library: str) -> set[str]:
    """The names of its classes from `library`, which is optional and so is not imported."""
    return {kind.__name__ for kind in type(thing).__mro__ if kind.__module__.partition(".")[0] == library}


def not_known(fit: Any) -> InputError:
    model = getattr(fit, "model", None)
    name = type(fit).__name__ + (f" of {type(model).__name__}" if classes(model, "statsmodels") else "")
    return InputError(
        f"Cannot pool a {name}. Give fitted regressions from statsmodels, lifelines or QGLM, one for each "
        "imputation. For anything else, give numbers: pool(estimates, variances, df_complete=...)."
    )
