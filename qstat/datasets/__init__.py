"""Simulated tables, and a loader for the Forest Fires file."""

from qstat.datasets.synthetic import synthetic

__all__ = ["synthetic"]
