"""A fit as a multiplicative tariff: a base rate, and each level's relativity to the level with most exposure."""

import numpy as np
import pandas as pd

from qstat.arrays import Floats
from qstat.errors import InputError
from qstat.glm.fitted import Fitted
from qstat.wording import setting


def relativities(fitted: Fitted, level: float) -> pd.DataFrame:
    _check_multiplicative(fitted)
    design, result = fitted.encoding.design, fitted.result
    coefficients, covariance = np.nan_to_num(result.coefficients), result.uncertainty
    categories = {span.start: (factor, reduced) for factor, reduced, span in design.main_categories if span}
    # Each line of the tariff is a coefficient less its base's. Place -1 is a reference level, whose own is 0.
    bases: list[int] = []
    lines: list[tuple[str, list[str], Floats, list[int], int]] = []
    for term, span in zip(design.terms, design.spans, strict=True):
        places = [1 + column for column in span]
        if span and span.start in categories:
            factor, reduced = categories[span.start]
            places, volumes = [-1] * reduced + places, fitted.support.volumes[factor.name]
            bases.append(places[int(np.nan_to_num(volumes).argmax())])
            lines.append((factor.name, factor.levels, volumes, places, bases[-1]))
        else:
            names = [result.names[place] for place in places]
            labels = ["per unit" if len(names) == 1 else f"per unit of {name}" for name in names]
            lines.append((design.term_name(term), labels, np.full(len(places), np.nan), places, -1))

    values, own = np.append(coefficients, 0), np.append(covariance.own, 0)
    root = np.vstack([covariance.root, np.zeros(covariance.root.shape[1])])

    def part(
        term: str, labels: list[str], volumes: Floats | float, logs: Floats, variances: Floats
    ) -> pd.DataFrame:
        margin = result.critical_value(level) * np.sqrt(variances)
        with np.errstate(over="ignore"):
            ratios = {
                "relativity": np.exp(logs),
                "ci_low": np.exp(logs - margin),
                "ci_high": np.exp(logs + margin),
            }
        return pd.DataFrame({"term": term, "level": labels, "exposure": volumes, **ratios})

    start = [0, *bases]
    variance = own[start].sum() + np.sum(root[start].sum(axis=0) ** 2)
    parts = [part("Base rate", [""], np.nan, values[start].sum(keepdims=True), variance)]
    for term_name, labels, volumes, places, base in lines:
        variances = (own[places] + own[base]) * (np.array(places) != base) + np.sum(
            (root[places] - root[base]) ** 2, axis=1
        )
        variances[np.isnan(np.append(result.coefficients, 0)[places])] = np.nan
        parts.append(part(term_name, labels, volumes, values[places] - values[base], variances))
        if fitted.predictor.level_variances is not None and term_name in result.penalties:
            variance = fitted.predictor.level_variances[base - 1] + own[base] + root[base] @ root[base]
            parts.append(part(term_name, ["(new level)"], 0.0, -values[[base]], variance))
    return pd.concat(parts, ignore_index=True)


def _check_multiplicative(fitted: Fitted) -> None:
    design, result = fitted.encoding.design, fitted.result
    if result.link_kept:
        raise InputError(
            "With a learned link, the ratio between two levels differs from row to row, so there are no "
            f"relativities. Fit with {setting('learn_link', False)} for a multiplicative tariff."
        )
    if result.link not in ("log", "logit"):
        raise InputError(
            f"Relativities need the log link, or the logit for odds, not the {result.link} link."
        )
    if not fitted.has_intercept:
        raise InputError("Relativities need an intercept, which gives the base rate.")
    for term in design.terms:
        if len(term) > 1 and any(design.factors[i].kind == "category" for i in term):
            raise InputError(
                f"With the interaction {design.term_name(term)}, a level has no single relativity. "
                "Join interacting categories into one column, and fit that."
            )
    if design.main_categories and not fitted.support.volumes:
        raise InputError("This model was saved before exposures by level were kept. Fit it again.")
