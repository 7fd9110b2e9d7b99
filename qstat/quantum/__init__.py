"""DPP sampling on quantum circuits."""

from qstat.errors import require

require("qiskit", "quantum")

from qstat.quantum.circuits import LAYOUTS, clifford_loader, decode, dpp_circuit, resources  # noqa: E402
from qstat.quantum.gates import RBSGate  # noqa: E402
from qstat.quantum.matchgate import simulate  # noqa: E402
from qstat.quantum.runner import Measurement, QuantumRunError, Usage  # noqa: E402
from qstat.quantum.sampler import QuantumSampler  # noqa: E402

__all__ = [
    "LAYOUTS",
    "Measurement",
    "QuantumRunError",
    "QuantumSampler",
    "RBSGate",
    "Usage",
    "clifford_loader",
    "decode",
    "dpp_circuit",
    "resources",
    "simulate",
]
