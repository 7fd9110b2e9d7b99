"""When QGLM keeps a learned link on real tables, and how it prices dataCar."""

import argparse
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from benchmarks.common import parser_for, run_parts
from benchmarks.qglm_tables import Case, real_tables, unseen_tables
from qstat.arrays import Ints
from qstat.glm import QGLM

# Other seeds than those on which the rule for keeping a link was chosen.
_FIRST_SEED = 1000


def _orders(n_rows: int, count: int) -> Iterator[Ints]:
    return (np.random.default_rng(_FIRST_SEED + number).permutation(n_rows) for number in range(count))


def _fit(case: Case, learn_link: bool = True) -> QGLM:
    model = QGLM(case.family, learn_link=learn_link, power=1.5 if case.family == "tweedie" else None)
    return model.fit(case.X, case.y, case.exposure, case.weights)


def _decisions(case: Case, repeats: int) -> dict[str, int]:
    counts = {"kept on shuffled outcomes": 0, "kept on 70/30 splits": 0, "of those, better held-out": 0}
    for order in _orders(len(case.y), repeats):
        counts["kept on shuffled outcomes"] += _fit(replace(case[order], X=case.X)).link_kept_
        train, test = (case[rows] for rows in np.split(order, [int(0.7 * len(order))]))
        if (model := _fit(train)).link_kept_:
            learned, plain = (
                each.mean_deviance(test.X, test.y, test.weights, exposure=test.exposure)
                for each in (model, _fit(train, learn_link=False))
            )
            counts["kept on 70/30 splits"] += 1
            counts["of those, better held-out"] += learned < plain
    return counts


def decisions(options: argparse.Namespace) -> pd.DataFrame:
    """Fits that keep the learned link, out of --repeats for each table"""
    parts = []
    for label, cases in {"tuning": real_tables(options.data), "unseen": unseen_tables()}.items():
        table = pd.DataFrame({case.name: _decisions(case, options.repeats) for case in cases}).T
        parts += [table, table.sum().to_frame(f"**All {label} tables**").T]
    return pd.concat(parts).rename_axis("table")


def book(options: argparse.Namespace) -> pd.DataFrame:
    """dataCar over ten 70/30 splits, where a cell is a combination of body, area and age"""
    if options.data is None:
        raise SystemExit("Give --data, a folder that holds dataCar.csv.")
    cars = pd.read_csv(options.data / "dataCar.csv")
    cars["cell"] = cars[["veh_body", "area", "agecat"]].astype(str).sum(axis=1)
    cars["log_exposure"], others = np.log(cars["exposure"]), "veh_value + C(veh_age) + gender"
    main, costs = f"{others} + veh_body + area + C(agecat)", {"family": "tweedie", "power": 1.5}
    models: dict[str, tuple[str, dict[str, Any]]] = {
        "Claims, no cells": (f"numclaims ~ {others}", {}),
        "Claims, cells": (f"numclaims ~ {others} + cell", {}),
        'Claims, cells, `penalty="auto"`': (f"numclaims ~ {others} + cell", {"penalty": "auto"}),
        "Cost, `offset`": (f"claimcst0 ~ {main}", {**costs, "exposure": None, "offset": "log_exposure"}),
        "Cost, `exposure`": (f"claimcst0 ~ {main}", costs),
    }
    rows = []
    for order in _orders(len(cars), 10):
        train, test = (cars.iloc[part] for part in np.split(order, [int(0.7 * len(order))]))
        test = test[test["cell"].isin(train["cell"])]  # Without a penalty, a new cell has no price.
        for name, (formula, settings) in models.items():
            model = QGLM.from_formula(formula, train, **{"exposure": "exposure", **settings})
            lift, rates = model.lift(test), model.predict(test) / test["exposure"]
            rows.append(
                {
                    "model": name,
                    "deviance": np.nan if name.startswith("Cost") else 1000 * model.mean_deviance(test),
                    "Gini": lift.gini,
                    "actual / expected": lift.balance,
                    "priced under 1% of the mean": float(np.sum(rates < 0.01 * rates.mean())),
                }
            )
    return pd.DataFrame(rows).groupby("model", sort=False).mean().round(3).astype(str).replace("nan", "–")


if __name__ == "__main__":
    parser = parser_for(__doc__, threads=1)
    parser.add_argument("--repeats", type=int, default=100, help="shuffles and splits of each table")
    run_parts(parser, [decisions, book])
