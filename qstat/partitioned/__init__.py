"""Imputing a Dask DataFrame: fit on a bounded sample of every partition, then fill one partition at a time."""

from qstat.partitioned.filling import transform, with_indicators
from qstat.partitioned.fitting import fit

__all__ = ["fit", "transform", "with_indicators"]
