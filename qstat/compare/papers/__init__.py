"""The two papers' experiments, with their printed figures beside ours."""

from qstat.compare.papers.imputation import reproduce_imputation
from qstat.compare.papers.qglm import reproduce_qglm
from qstat.compare.papers.quantum import reproduce_quantum
from qstat.compare.papers.reproduction import Reproduction

__all__ = ["Reproduction", "reproduce_imputation", "reproduce_qglm", "reproduce_quantum"]
