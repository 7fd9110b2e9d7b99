"""Generalised linear models with a link that a photonic circuit learns."""

from qstat.glm.estimator import QGLM, restore
from qstat.glm.lift import Lift
from qstat.glm.paper import PaperQGLM, tsne_components
from qstat.glm.reporting import anova

__all__ = ["QGLM", "Lift", "PaperQGLM", "anova", "restore", "tsne_components"]
