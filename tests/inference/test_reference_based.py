import numpy as np
import pytest
import statsmodels.api as sm
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import optimize, stats

from qstat import InputError
from qstat.inference import reference_based
from qstat.inference.reference_based import STRATEGIES, draw_outcomes

EFFECTS = np.array([[1.0, 2, 4], [0, 0, 0], [-2, -1, -3]])  # By arm and visit. Arm 1 is the reference.
COVARIANCE = np.array([[1.0, 0.8, 0.6], [0.8, 2, 1.5], [0.6, 1.5, 3]])
PATTERNS = np.array([[0, 0, 1], [0, 1, 1], [1, 1, 1], [0, 1, 0], [1, 0, 1], [1, 1, 0]], dtype=bool)


def trial(n=90, seed=0):
    """Every arm has every pattern of blanks in its first patients."""
    rng = np.random.default_rng(seed)
    arms, baseline = np.arange(n) % 3, rng.normal(size=(n, 1))
    outcomes = 10 + EFFECTS[arms] + baseline * [1, 0.5, -1] + rng.multivariate_normal([0] * 3, COVARIANCE, n)
    outcomes[:18][PATTERNS.repeat(3, axis=0)] = np.nan
    return outcomes, baseline, arms


def tables(outcomes, *arguments, **options):
    draws = draw_outcomes(outcomes, *arguments, **options)
    filled = np.tile(outcomes, (len(draws), 1, 1))
    filled[:, np.isnan(outcomes)] = draws
    return filled


def conditional(mean, covariance, known):
    """A normal vector's mean and covariance as an affine function of its `known` entries."""
    gain = covariance[:, known] @ np.linalg.inv(covariance[np.ix_(known, known)])
    return mean - gain @ mean[known], gain, covariance - gain @ covariance[known]


@pytest.mark.parametrize("strategy", STRATEGIES)
def test_draws_follow_the_published_joint_distributions(strategy):
    outcomes, baseline, arms = trial(3000)
    design = np.column_stack([np.eye(3)[arms], baseline])
    coefficients = np.linalg.lstsq(design[18:], outcomes[18:], rcond=None)[0]
    covariance = np.cov((outcomes - design @ coefficients)[18:].T)
    filled = tables(outcomes, baseline, arms, 1, strategy, 1500, 0)
    for patient, row in enumerate(outcomes[:18]):
        own, seen = design[patient] @ coefficients, np.flatnonzero(np.isfinite(row))
        reference, n = own - coefficients[arms[patient]] + coefficients[1], max(seen, default=-1) + 1
        joint = {
            "mar": own,
            "jump-to-reference": np.r_[own[:n], reference[n:]],
            "copy-reference": reference,
            "copy-increments": np.r_[own[:n], reference[n:] + (own[n - 1] - reference[n - 1] if n else 0)],
        }[strategy]
        level, gain, gaps = conditional(own, covariance, seen)
        history = (level + gain @ row[seen])[:n]
        level, gain, future = conditional(joint, covariance, np.arange(n))
        np.testing.assert_allclose(filled[:, patient].mean(axis=0), level + gain @ history, atol=0.16)
        expected = future + gain @ gaps[:n, :n] @ gain.T
        np.testing.assert_allclose(np.cov(filled[:, patient].T), expected, rtol=0.15, atol=0.12)


def test_a_small_trial_draws_from_the_exact_prediction_interval():
    outcomes, baseline, arms = (part[18:30] for part in trial())
    design = np.column_stack([np.eye(3)[arms], baseline, outcomes[:, :2]])
    outcomes[0, 2] = np.nan
    fit = sm.OLS(outcomes[1:, 2], design[1:]).fit()
    new = fit.get_prediction(design[:1])
    draws = draw_outcomes(outcomes, baseline, arms, 1, "mar", 20_000, 0)[:, 0]
    assert stats.kstest(draws, stats.t(fit.df_resid, new.predicted[0], new.se_obs[0]).cdf).pvalue > 0.01


def test_many_gaps_give_the_maximum_likelihood_mean_and_its_error():
    rng = np.random.default_rng(0)
    outcomes = rng.multivariate_normal([0, 0], [[1, 0.8], [0.8, 1]], 600)
    outcomes[outcomes[:, 1] > -0.3, 0] = np.nan
    seen = np.isfinite(outcomes[:, 0])

    def deviance(p):
        root = np.array([[p[2], 0], [p[3], p[4]]])
        both = stats.multivariate_normal(p[:2], root @ root.T).logpdf(outcomes[seen]).sum()
        return -both - stats.norm(p[1], np.hypot(p[3], p[4])).logpdf(outcomes[~seen, 1]).sum()

    best = optimize.minimize(deviance, [0, 0, 1, 0.8, 0.6]).x
    error = np.linalg.inv(sm.tools.numdiff.approx_hess(best, deviance))[0, 0] ** 0.5
    first = tables(outcomes, None, np.zeros(600), 0, "mar", 300, 0)[..., 0]
    assert first.mean() == pytest.approx(best[0], abs=0.02)
    assert (first.mean(axis=1).var() + first.var(axis=1).mean() / 600) ** 0.5 == pytest.approx(
        error, rel=0.12
    )


def test_each_patient_follows_their_own_strategy_and_gaps_follow_none():
    outcomes, baseline, arms = trial()
    each = np.array([tables(outcomes, baseline, arms, 1, name, 3, 0) for name in STRATEGIES])
    choice = np.arange(90) % 4
    mixed = tables(outcomes, baseline, arms, 1, np.array(STRATEGIES)[choice], 3, 0)
    np.testing.assert_allclose(mixed, each[choice, :, np.arange(90)].swapaxes(0, 1))
    assert not np.ptp(each[:, :, arms == 1], axis=0).any()
    assert not np.ptp(each[:, :, 9:18, :2], axis=0).any()


@settings(max_examples=15, deadline=None, derandomize=True)
@given(st.permutations(range(40)), st.sampled_from(STRATEGIES), st.floats(1e-6, 1e6))
def test_neither_the_order_of_patients_nor_the_units_matter(order, strategy, unit):
    outcomes, baseline, arms = trial(40)
    expected = tables(outcomes, baseline, arms, 1, strategy, 2, 0, keys=np.arange(40))[:, order]
    outcomes, baseline, arms = outcomes[order], baseline[order], arms[order]
    np.testing.assert_array_equal(tables(outcomes, baseline, arms, 1, strategy, 2, 0, keys=order), expected)
    rescaled = tables(outcomes * unit, baseline / unit + 5, arms, 1, strategy, 2, 0, keys=order)
    np.testing.assert_allclose(rescaled / unit, expected, atol=1e-5)


def test_redundant_covariates_change_nothing():
    outcomes, baseline, arms = trial()
    redundant = np.column_stack([baseline, 2 * baseline + 1, np.full(90, 0.1), arms == 0])
    plain, padded = (
        draw_outcomes(outcomes, columns, arms, 1, "jump-to-reference", 4000, 0)
        for columns in (baseline, redundant)
    )
    np.testing.assert_allclose(padded.mean(axis=0), plain.mean(axis=0), atol=0.15)
    np.testing.assert_allclose(padded.std(axis=0), plain.std(axis=0), rtol=0.07)


def test_a_site_whose_patients_all_left_is_like_the_others():
    outcomes, baseline, arms = trial(600)
    sites = np.eye(3)[np.where(np.arange(600) < 3, 0, 1 + np.arange(600) % 2)]
    plain, with_sites = (
        draw_outcomes(outcomes, columns, arms, 1, "mar", 1000, 0)[:, :3].mean(axis=0)
        for columns in (baseline, np.column_stack([baseline, sites[:, 1:]]))
    )
    np.testing.assert_allclose(with_sites, plain, atol=0.4)


def test_each_imputation_uses_its_own_covariates(monkeypatch):
    monkeypatch.setattr(reference_based, "_CELLS_AT_ONCE", 2000)
    outcomes, baseline, arms = trial()
    several, signs = np.tile(baseline, (8, 1, 1)), np.array([1, -1, -1, 1, 1, 1, -1, 1])
    several[:, 6, 0] = 30 * signs  # This patient has no outcome.
    first_visit = tables(outcomes, several, arms, 1, "mar", 8, 0)[:, 6, 0]
    np.testing.assert_allclose(first_visit, 11 + 30 * signs, atol=12)


def test_a_baseline_visit_that_says_nothing_new_is_passed_over():
    outcomes, baseline, arms = trial()
    expected = tables(outcomes, baseline, arms, 1, "copy-increments", 3, 0)
    no_change = np.where(np.arange(90) == 20, np.nan, 0.1)
    for visit, whole in ((baseline[:, 0], baseline[:, 0]), (no_change, 0.1)):
        filled = tables(np.column_stack([visit, outcomes]), baseline, arms, 1, "copy-increments", 3, 0)
        np.testing.assert_allclose(filled[..., 1:], expected)
        assert (filled[..., 0] == whole).all()


def blanked(rows, visit):
    outcomes = trial()[0]
    outcomes[rows, visit] = np.nan
    return outcomes


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"outcomes": blanked(slice(20, None), 2)}, "Visit week 6 has 8 observed .* needs 9"),
        ({"outcomes": blanked(slice(2, None, 3), 1)}, "arm 2 has an outcome at visit week 4"),
        ({"outcomes": trial()[0][:, [0, 2, 2]]}, "follows exactly"),
        ({"outcomes": np.full((90, 3), np.inf)}, "finite"),
        ({"covariates": np.full((90, 1), np.nan)}, "Covariate 1 of patient 1"),
        ({"covariates": np.ones((3, 90, 1))}, "shape"),
        ({"reference": 5}, "reference arm 5"),
        ({"strategies": "jump"}, "Unknown strategy"),
        ({"arms": [0, 1]}, "each of 90"),
        ({"keys": np.zeros(90)}, "key of their own"),
    ],
)
def test_bad_input(change, message):
    arguments = dict(zip(("outcomes", "covariates", "arms"), trial(), strict=True))
    arguments |= {"reference": 1, "strategies": "mar", "visits": ["week 2", "week 4", "week 6"]}
    with pytest.raises(InputError, match=message):
        draw_outcomes(**arguments | change, m=2, seed=0)


def test_visits_that_are_never_seen_together_are_refused():
    outcomes = np.random.default_rng(0).normal(size=(200, 3))
    outcomes[::2, 0] = outcomes[1::2, 1] = np.nan
    with pytest.raises(InputError, match="together"):
        draw_outcomes(outcomes, None, np.zeros(200), 0, "mar", 2, 0)
