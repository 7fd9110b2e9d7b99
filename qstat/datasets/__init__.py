"""Simulated tables, and a loader for the Forest Fires file."""

from qstat.datasets.clinic import clinic
from qstat.datasets.glm import forest_fires, overdispersed, policies
from qstat.datasets.synthetic import synthetic
from qstat.datasets.two_arms import trial

__all__ = ["clinic", "forest_fires", "overdispersed", "policies", "synthetic", "trial"]
