"""What the stages before and after a learner may rely on. They read these, and never a learner's name."""

from typing import NamedTuple


class Traits(NamedTuple):
    draws: bool  # Its fills carry scatter, and are not the best predictions.
    uses_structure: bool = (
        True  # It takes clusters and a stated analysis, and wants clusters and rules found.
    )
    keeps_patients_out: bool = True  # of a model for new rows
    knows_its_errors: bool = (
        True  # Its reported errors are those of real blanks, so intervals can rest on them.
    )
    ignores_wild_values: bool = True  # in new rows


_AS_PUBLISHED = Traits(False, False, False, False, False)
# By family and preset, as `learners.LEARNERS` is.
TRAITS = {
    ("missforest", "default"): Traits(draws=False),
    ("mice", "default"): Traits(draws=True),
    ("missforest", "paper"): _AS_PUBLISHED,
    ("mice", "paper"): _AS_PUBLISHED._replace(draws=True),
}
