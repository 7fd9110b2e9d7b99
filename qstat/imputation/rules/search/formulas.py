"""Writing a relation between some columns as a person would, in round numbers."""

from fractions import Fraction
from typing import NamedTuple

import numpy as np

from qstat.arrays import Floats
from qstat.imputation.rules.resolution import roundest
from qstat.imputation.rules.rule import Rule
from qstat.tables.column import spell

_LEAST_SPARE_ROWS = 8
_LARGEST_DENOMINATOR = 25
_CLEAR_OF_ROUNDING = 3  # how many times each term's spread must exceed the rounding errors


class Term(NamedTuple):
    column: int
    text: str
    values: Floats
    error: float  # the most that rounding has moved a value
    may_lead: bool  # whether it can be the derived column


def formula(terms: list[Term], *, in_logs: bool) -> Rule | None:
    """The derived column is the total if there is one, and else the last for which the numbers are round."""
    cells = np.array([term.values for term in terms])
    cells = cells[:, (cells > 0 if in_logs else ~np.isnan(cells)).all(axis=0)]
    if np.unique(cells, axis=1).shape[1] < len(terms) + _LEAST_SPARE_ROWS * any(t.error for t in terms) and (
        cells.shape[1] < 10 * len(terms) + 20
    ):
        return None
    errors = np.array([term.error for term in terms]) / (np.median(cells, axis=1) if in_logs else 1)
    cells = np.log(cells) if in_logs else cells
    written = []
    for lead in reversed([place for place, term in enumerate(terms) if term.may_lead]):
        others = [place for place in range(len(terms)) if place != lead]
        weights = _round_slopes(cells[lead], cells[others], in_logs)
        if weights is None:
            continue
        slopes = np.array(weights, float)
        residuals = cells[lead] - slopes @ cells[others]
        middle = np.median(residuals)
        noise, spreads = (
            np.quantile(np.abs(residuals - middle), 0.8),
            np.abs(slopes) * cells[others].std(axis=1),
        )
        rounding = errors[lead] + np.abs(slopes) @ errors[others]
        least = min(spreads.min(), cells[lead].std())
        if least <= _CLEAR_OF_ROUNDING * (rounding if noise > 1e-5 * least else noise):
            continue
        room = 0.4 * noise + 1e-9 * abs(middle) + 1e-7 * spreads.max()
        parts = [(weight, terms[place].text) for weight, place in zip(weights, others, strict=True)]
        if in_logs:
            text = _product(parts, roundest(np.exp(middle - room), np.exp(middle + room)))
        else:
            text = _sum(parts, roundest(middle - room, middle + room))
        is_total = not in_logs and slopes.min() > 0
        awkward = any(isinstance(w, float) or (in_logs and w.denominator > 1) for w in weights)
        written.append(
            (
                (not is_total, awkward and len(terms) > 2),
                Rule("derived", terms[lead].column, text, found=True),
            )
        )
        if not any(written[-1][0]):
            break
    return min(written, key=lambda each: each[0])[1] if written else None


def _round_slopes(target: Floats, others: Floats, in_logs: bool) -> list[Fraction | float] | None:
    """Small fractions, or any number in a change of units. The worst rows are left out, as typing errors."""
    scales = others.std(axis=1)
    if not scales.all():
        return None
    terms = np.vstack(
        [(others - others.mean(axis=1, keepdims=True)) / scales[:, np.newaxis], np.ones(len(target))]
    )
    kept = np.ones(len(target), bool)
    for _ in range(4):
        inverse = np.linalg.pinv(terms[:, kept] @ terms[:, kept].T, hermitian=True)
        slopes = inverse @ (terms[:, kept] @ target[kept])
        misses = np.abs(target - slopes @ terms)
        within = misses <= 6 * np.quantile(misses, 0.8) + 1e-7 * target.std()
        if (within == kept).all():
            break
        kept = within
    noise = np.sqrt(np.square(misses[kept]).sum() / max(1, kept.sum() - len(terms)))
    slopes = slopes[:-1] / scales
    # Rounding errors in the other columns shrink their slopes a little.
    rooms = (5 * np.sqrt(inverse.diagonal()[:-1]) + 2 * noise / target.std()) * noise / scales + 1e-7 * abs(
        slopes
    )
    weights: list[Fraction | float] = []
    for slope, room in zip(slopes.tolist(), rooms.tolist(), strict=True):
        fractions = (
            Fraction(round(slope * d), d) for d in range(1, 3 if in_logs else _LARGEST_DENOMINATOR + 1)
        )
        if weight := next((each for each in fractions if abs(each - slope) <= room), None):
            weights.append(weight)
        elif len(slopes) == 1 and not in_logs and abs(slope) > room:
            weights.append(roundest(slope - room / 4, slope + room / 4))
        else:
            return None
    return weights


def _sum(parts: list[tuple[Fraction | float, str]], constant: float) -> str:
    signed = []
    for weight, name in parts:
        times, over = (abs(weight), 1) if isinstance(weight, float) else abs(weight).as_integer_ratio()
        signed.append((weight > 0, f"{spell(times)} * " * (times != 1) + name + f" / {over}" * (over != 1)))
    signed += [(constant > 0, spell(abs(constant)))] * (constant != 0)
    signed.sort(key=lambda part: not part[0])
    return "".join(f" {'+' if plus else '-'} {text}" for plus, text in signed).removeprefix(" + ").strip()


def _product(parts: list[tuple[Fraction | float, str]], factor: float) -> str:
    raised = [
        (power > 0, name + f"**{spell(abs(float(power)))}" * (abs(power) != 1)) for power, name in parts
    ]
    above = [text for is_above, text in raised if is_above]
    above = [spell(factor)] * (factor != 1 or not above) + above
    return " / ".join([" * ".join(above), *(text for is_above, text in raised if not is_above)])
