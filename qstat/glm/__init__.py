"""Generalised linear models with a link that a photonic circuit learns."""

from qstat.glm.estimator import QGLM, restore
from qstat.glm.paper import PaperQGLM, tsne_components

__all__ = ["QGLM", "PaperQGLM", "restore", "tsne_components"]
