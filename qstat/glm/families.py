"""Outcome families: their range, variance and deviance."""

from dataclasses import dataclass
from numbers import Real

import numpy as np

from qstat.arrays import Floats
from qstat.errors import InputError, unknown
from qstat.glm.links import LINKS, Link
from qstat.wording import row_name, setting

# A family's variance power, where it has one, and its usual link.
_FAMILIES = {
    "gaussian": (0.0, "identity"),
    "poisson": (1.0, "log"),
    "quasipoisson": (1.0, "log"),
    "negative_binomial": (1.0, "log"),
    "gamma": (2.0, "log"),
    "inverse_gaussian": (3.0, "log"),
    "binomial": (1.0, "logit"),
    "quasibinomial": (1.0, "logit"),
    "tweedie": (1.5, "log"),
}
_SPELLINGS = {name.replace("_", ""): name for name in _FAMILIES} | {"normal": "gaussian"}
_PROBABILITY_LINKS = ("logit", "probit", "cloglog", "cauchit")


def _known(name: str) -> str | None:
    return _SPELLINGS.get("".join(filter(str.isalpha, str(name).lower())))


def is_binomial(name: str) -> bool:
    return _known(name) in ("binomial", "quasibinomial")


def _y_log_ratio(y: Floats, mean: Floats) -> Floats:
    """y log(y / mean), which is 0 at y = 0."""
    return y * np.log((y + (y == 0)) / mean)


@dataclass(frozen=True)
class Family:
    """The variance is mean(1 − mean) for proportions, and otherwise mean^power + alpha·mean²."""

    name: str
    link_name: str
    power: float
    alpha: float = 0.0

    @classmethod
    def named(
        cls, name: str, link: str | None = None, power: float | None = None, alpha: float | None = None
    ) -> "Family":
        """Check a user's options. A power or alpha that is to be estimated gets its starting value."""
        known = _known(name)
        if known is None:
            raise unknown("family", name, _FAMILIES)
        usual_power, usual_link = _FAMILIES[known]
        link = usual_link if link is None else "inverse_squared" if link == "1/mu^2" else link
        if not isinstance(link, str) or link not in LINKS:
            raise unknown("link", link, LINKS)
        if link in _PROBABILITY_LINKS and usual_link != "logit":
            raise InputError(f"The {link} link is for the binomial family, not the {known} family.")
        for option, value, owner in (("power", power, "tweedie"), ("nb_alpha", alpha, "negative_binomial")):
            if value is not None and known != owner:
                raise InputError(f"{option} applies to {setting('family', owner)}, not to {known!r}.")
        if power is not None and not (isinstance(power, Real) and (power == 0 or 1 <= power < np.inf)):
            raise InputError(f"A Tweedie power is 0, or 1 or more, not {power!r}.")
        if alpha is not None and not (isinstance(alpha, Real) and 0 < alpha < np.inf):
            raise InputError(f"nb_alpha must be a positive number, not {alpha!r}.")
        return cls(known, link, usual_power if power is None else float(power), float(alpha or 0))

    @property
    def link(self) -> Link:
        return LINKS[self.link_name]

    @property
    def proportions(self) -> bool:
        return self.name in ("binomial", "quasibinomial")

    @property
    def canonical(self) -> bool:
        """Whether d mean / d eta is the variance."""
        if self.proportions:
            return self.link_name == "logit"
        return not self.alpha and (self.link_name, self.power) in (("identity", 0), ("log", 1))

    @property
    def log_power(self) -> bool:
        """Whether the link is the log, and the variance a power of the mean."""
        return self.link_name == "log" and not self.proportions and not self.alpha

    @property
    def estimates_dispersion(self) -> bool:
        return self.name not in ("poisson", "binomial", "negative_binomial")

    @property
    def mean_range(self) -> tuple[float, float]:
        """Open at both ends."""
        return (-np.inf if self.power == 0 else 0.0, 1.0 if self.proportions else np.inf)

    def check_outcome(self, y: Floats, name: str) -> None:
        if self.proportions:
            outside, needed = (y < 0) | (y > 1), "from 0 to 1 (give the number of trials as the weight)"
        elif self.power >= 2:
            outside, needed = y <= 0, "above 0 (the tweedie family with a power below 2 allows zeros)"
        else:
            outside, needed = y < self.mean_range[0], "of 0 or more"
        if outside.any():
            row = int(outside.argmax())
            raise InputError(
                f"The {self.name} family needs outcomes {needed}, but {name} is {y[row]:g} in {row_name(row)}."
            )

    def variance(self, mean: Floats) -> Floats:
        if self.proportions:
            return mean * (1 - mean)
        return mean + self.alpha * mean**2 if self.alpha else mean**self.power

    def unit_deviance(self, y: Floats, mean: Floats) -> Floats:
        power = self.power
        if self.proportions:
            return 2 * (_y_log_ratio(y, mean) + _y_log_ratio(1 - y, 1 - mean))
        if self.alpha:
            size = 1 / self.alpha
            return 2 * (_y_log_ratio(y, mean) - (y + size) * (np.log1p(y / size) - np.log1p(mean / size)))
        if power == 0:
            return (y - mean) ** 2
        if power == 1:
            return 2 * (_y_log_ratio(y, mean) - (y - mean))
        ratio = y / mean
        if power == 2:
            return 2 * (ratio - 1 - np.log(ratio))
        rest = 2 - power
        return 2 * mean**rest * ((ratio**rest - 1) / rest - (ratio - 1)) / (1 - power)
