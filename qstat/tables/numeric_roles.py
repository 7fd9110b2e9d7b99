"""The role of a column of numbers: a measurement, a set of codes, a date or an id."""

from collections.abc import Hashable

import numpy as np

from qstat.arrays import Floats
from qstat.tables.choices import Choice
from qstat.tables.column import MAX_LEVELS, Column, plain
from qstat.tables.dates import packed_days
from qstat.tables.missing_codes import as_codes, is_among
from qstat.tables.names import Hints, hints_of
from qstat.tables.tally import Tally

FEW = 10  # Up to this many distinct values can be a set of codes, whatever they look like.
IF_MEASURED = "If it is a measurement, give it `bounds`."
NAMED_ID = "its name and values are those of an id"


def is_named_id(hints: Hints, n_distinct: int, n_observed: int) -> bool:
    """A patient's id may repeat over visits; `site_id` and its like are ids only if they rarely do."""
    if hints.person:
        return n_distinct > 2 or n_distinct == n_observed
    if hints.person_key:
        return n_distinct > 2 * FEW or n_distinct == n_observed
    return hints.key and (n_distinct == n_observed or n_distinct > MAX_LEVELS)


def seldom_repeats(n_distinct: int, n_observed: int) -> bool:
    return n_distinct > n_observed * (0.5 if n_distinct > 2 * FEW else 0.8) and n_distinct > FEW / 2


def measurement(name: Hashable, values: Floats) -> Column:
    """`values` ascend."""
    whole = bool((values == np.rint(values)).all())
    reason = "it holds whole numbers" if whole else "it holds numbers"
    return Column(name, "number", (), whole, float(values[0]), float(values[-1]), reason)


def numeric_role(name: Hashable, tally: Tally, choice: Choice) -> Column:
    values, hints = tally.values, hints_of(name)
    number = measurement(name, values)
    if carried := _carried(number, tally, hints):
        return carried
    if len(values) == 1:
        reason = "it is constant, so blanks get its one value"
        return Column(name, "number", (), number.whole, number.low, number.high, reason)
    if len(values) == 2 and (tally.n_observed > 2 or (number.whole and number.high - number.low == 1)):
        return _codes(name, values, "it has two values")
    if choice.value_labels and (labelled := _labelled(name, tally, choice)):
        return labelled
    return _unlabelled_codes(number, tally, hints) or number


def _codes(name: Hashable, values: Floats, reason: str, doubt: str | None = None) -> Column:
    levels = tuple(map(plain, values.tolist()))
    return Column(name, "category", levels, True, 0, len(levels) - 1, reason, doubtful=doubt)


def _carried(number: Column, tally: Tally, hints: Hints) -> Column | None:
    name, values = number.name, tally.values
    if number.whole and is_named_id(hints, len(values), int(tally.counts.sum())):
        return Column(name, "id", reason=NAMED_ID)
    if number.low < 1000:
        return None
    if (len(values) > 2 or hints.date) and packed_days(values) is not None:
        return Column(name, "date", reason="its numbers spell dates")
    if hints.date and number.low >= 10_000:
        doubt = f"It is named like a date, so it is carried through. {IF_MEASURED}"
        return Column(name, "date", reason="its name and numbers are those of dates", doubtful=doubt)
    if not (number.whole and len(values) > 2 * FEW and tally.counts.max() == 1):
        return None
    if hints.serial:
        return Column(name, "id", reason=NAMED_ID)
    digits = len(f"{number.low:.0f}")
    if digits < 7 or digits != len(f"{number.high:.0f}") or number.high >= 2**63:
        return None
    reason = "it holds long whole numbers of one length, and none repeats"
    if digits >= 9 and number.high < 2**53:
        return Column(name, "id", reason=reason)
    if (values % 10 == 0).mean() > 0.5:  # Amounts are rounded, and record numbers are not.
        return None
    doubt = f"It looks like record numbers, so it is carried through. {IF_MEASURED}"
    return Column(name, "id", reason=reason, doubtful=doubt)


def _labelled(name: Hashable, tally: Tally, choice: Choice) -> Column | None:
    """A scale labels only its ends. Codes have a label each, apart from a slip of the keyboard."""
    labelled = is_among(tally.values, as_codes(choice.value_labels))
    if labelled.all():
        return _codes(name, tally.values, "each of its values has a label")
    if labelled.sum() >= max(2, len(labelled) / 2) and tally.counts[labelled].sum() >= 0.9 * tally.n_observed:
        doubt = f"It is read as codes, though some of its values have no label. {IF_MEASURED}"
        return _codes(name, tally.values, "most of its values have a label", doubt)
    return None


def _unlabelled_codes(number: Column, tally: Tally, hints: Hints) -> Column | None:
    name, values, n_observed = number.name, tally.values, tally.n_observed
    if number.low < 0 or not (hints.code_system or hints.kind or number.low >= 100):
        return None
    repeats = len(values) <= MAX_LEVELS and not seldom_repeats(len(values), n_observed)
    if hints.code_system and not repeats:
        doubt = "It is named like codes, but they seldom repeat. To fill it, list it under `categorical`."
        return Column(name, "id", reason="it holds codes that seldom repeat", doubtful=doubt)
    if hints.code_system or (hints.kind and hints.key and number.whole and repeats):
        return _codes(name, values, "its name and values are those of codes")
    if hints.kind and number.whole and repeats and len(values) <= 6 * FEW:
        doubt = f"It is read as codes, because of its name. {IF_MEASURED}"
        return _codes(
            name, values, "its name and values are those of codes", doubt if len(values) > FEW else None
        )
    few_and_long = 2 < len(values) <= min(3 * FEW, n_observed / 5) and number.low >= 100
    if few_and_long and not hints.quantity and _are_scattered(values):
        doubt = f"It is read as codes, because a few long numbers repeat and none lies between. {IF_MEASURED}"
        return _codes(name, values, "it repeats a few scattered numbers", doubt)
    return None


def _are_scattered(values: Floats) -> bool:
    """Measurements and doses fill the steps of their scale. Postal and diagnosis codes leave most empty.

    Such codes have three digits before any point, or five, of which the first may be a lost zero.
    """
    hundredths = np.rint(values * 100)
    one_width = values[-1] < 1000 or (values[0] >= 1000 and values[-1] < 100_000 and not (values % 1).any())
    if not one_width or np.abs(values * 100 - hundredths).max() > 0.01:
        return False
    step = np.gcd.reduce(hundredths.astype(np.int64))
    return bool(np.median(np.diff(hundredths)) > 20 * step)
