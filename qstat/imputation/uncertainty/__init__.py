"""How sure a fitted imputer is of its fills: intervals, probabilities and draws."""

from qstat.imputation.uncertainty.asking import (
    check_level,
    check_ready,
    draws,
    intervals,
    paper_refusal,
    probabilities,
    seeds_for,
)

__all__ = ["check_level", "check_ready", "draws", "intervals", "paper_refusal", "probabilities", "seeds_for"]
