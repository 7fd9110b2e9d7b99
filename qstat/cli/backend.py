"""The options that put a command's DPP sampling on quantum circuits."""

import argparse
from typing import TYPE_CHECKING

from qstat.errors import InputError

if TYPE_CHECKING:
    from qstat.quantum import QuantumSampler

# Each option's name, and the argument of QuantumSampler that it sets.
_SETTINGS = {
    "layout": "layout",
    "shots": "shots",
    "rule": "rule",
    "optimization_level": "optimization_level",
    "resume": "checkpoint",
}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("quantum sampling")
    group.add_argument(
        "--backend",
        metavar="NAME",
        help="pick rows with quantum circuits on: matchgate (exact simulator, any width), aer, "
        "a noisy model of a device such as fake_hanoi, or a device ibm_NAME of your saved IBM account",
    )
    group.add_argument(
        "--layout", metavar="NAME", help="givens (default), parity, diagonal, semi-diagonal or parallel"
    )
    group.add_argument("--shots", type=int, metavar="N", help="measurements of each circuit (default 1000)")
    group.add_argument(
        "--rule",
        metavar="NAME",
        help="which shot a detdpp method takes: determinant (the largest; default) or frequent (the paper's)",
    )
    group.add_argument(
        "--optimization-level",
        type=int,
        metavar="N",
        help="how hard Qiskit shortens circuits, 0 to 3 (default 3)",
    )
    group.add_argument(
        "--resume",
        metavar="FOLDER",
        help="keep finished jobs here, and reuse them when the same command runs again "
        "(default for an IBM device: ~/.cache/qstat/jobs)",
    )


def sampler_from(options: argparse.Namespace, deterministic: bool) -> "QuantumSampler | None":
    """The sampler that the options ask for, or None without --backend. The command must have --seed."""
    given = {name: getattr(options, name) for name in _SETTINGS if getattr(options, name) is not None}
    if options.backend is None:
        if given:
            raise InputError(
                f"--{next(iter(given)).replace('_', '-')} needs --backend, such as --backend matchgate."
            )
        return None
    keeps_jobs = options.resume is not None or options.backend.startswith("ibm_")
    if keeps_jobs and not deterministic and options.seed is None:
        raise InputError(
            "Add a seed, such as --seed 1: a stopped run of random draws cannot resume without one."
        )
    from qstat.quantum import QuantumSampler

    settings = {_SETTINGS[name]: value for name, value in given.items()}
    return QuantumSampler(options.backend, deterministic=deterministic, **settings)
