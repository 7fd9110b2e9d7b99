import argparse

import pytest

from qstat.cli.backend import add_arguments, sampler_from
from qstat.errors import InputError


def sampler_for(*arguments, deterministic=True):
    parser = argparse.ArgumentParser()
    parser.add_argument("--seed")
    add_arguments(parser)
    return sampler_from(parser.parse_args(arguments), deterministic)


def test_options_reach_the_sampler():
    sampler = sampler_for(
        "--backend=aer", "--layout=parity", "--shots=50", "--rule=frequent", "--resume=jobs"
    )
    assert repr(sampler) == (
        "QuantumSampler(backend='aer', layout='parity', shots=50, deterministic=True, rule='frequent', "
        "checkpoint='jobs')"
    )


def test_no_backend_means_no_sampler_and_no_ignored_option():
    assert sampler_for() is None
    with pytest.raises(InputError, match="--shots needs --backend"):
        sampler_for("--shots=50")


def test_random_draws_need_a_seed_to_be_resumable():
    with pytest.raises(InputError, match="--seed"):
        sampler_for("--backend=aer", "--resume=jobs", deterministic=False)
    assert sampler_for("--backend=aer", "--resume=jobs", "--seed=0", deterministic=False).checkpoint == "jobs"
