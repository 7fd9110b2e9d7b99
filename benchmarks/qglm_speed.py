"""The time of a QGLM fit beside statsmodels' and glum's plain GLMs."""

import argparse
import time
from collections.abc import Callable
from statistics import median

import statsmodels.api as sm
from glum import GeneralizedLinearRegressor
from threadpoolctl import threadpool_limits

from benchmarks.qglm_tables import Case, simulate
from qstat.glm import QGLM

_CASES = (
    ("saturating", "poisson"),
    ("log", "poisson"),
    ("saturating", "gamma"),
    ("floored logit", "binomial"),
)
_FAMILIES = {
    "poisson": sm.families.Poisson(),
    "gamma": sm.families.Gamma(sm.families.links.Log()),
    "binomial": sm.families.Binomial(),
}


def _fits(case: Case) -> list[Callable[[], object]]:
    """All but the last include standard errors."""
    X, y, family, design = case.X, case.y, case.family, sm.add_constant(case.X)
    return [
        lambda: QGLM(family).fit(X, y).bse,
        lambda: QGLM(family, learn_link=False).fit(X, y).bse,
        lambda: sm.GLM(y, design, _FAMILIES[family]).fit().bse,
        lambda: GeneralizedLinearRegressor(family=family, alpha=0).fit(X, y).std_errors(X, y, robust=False),
        lambda: GeneralizedLinearRegressor(family=family, alpha=0).fit(X, y),
    ]


def _seconds(fit: Callable[[], object]) -> float:
    start = time.perf_counter()
    fit()
    return time.perf_counter() - start


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--threads", type=int, default=1)
    parser.add_argument("--repeats", type=int, default=5)
    options = parser.parse_args()
    print(f"100,000 × 20, {options.threads} thread(s), median of {options.repeats} after one warm-up.\n")
    print(
        "| Data | Link kept | QGLM | QGLM, link off | statsmodels | glum | glum, no standard errors "
        "| statsmodels / QGLM |"
    )
    print("| --- | --- |" + " ---: |" * 6)
    with threadpool_limits(options.threads):
        for truth, family in _CASES:
            case = simulate(truth, family, 100_000, 20, seed=0)
            # Taking turns spreads any drift in the machine's speed over all of the fits.
            rounds = [[_seconds(fit) for fit in _fits(case)] for _ in range(options.repeats + 1)]
            times = [median(column) for column in zip(*rounds[1:], strict=True)]
            kept = "yes" if QGLM(family).fit(case.X, case.y).link_kept_ else "no"
            cells = " | ".join(f"{1000 * seconds:.0f} ms" for seconds in times)
            print(f"| {truth}, {family} | {kept} | {cells} | {times[2] / times[0]:.1f}× |", flush=True)


if __name__ == "__main__":
    main()
