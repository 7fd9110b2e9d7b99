"""An imputer's state in format 1, as the state in format 2 that fills alike."""

from types import SimpleNamespace
from typing import Any

import numpy as np

from qstat.imputation.numerics.column_models import all_products
from qstat.imputation.saving.trees import forests_state

State = dict[str, Any]


def from_format_1(state: State) -> State:
    model, chain = state["model"], state["model"]["chain"]
    settings, n_columns = chain["settings"], len(model["n_blank"])
    steps = [step for link in chain["links"] for step in _steps(link, settings)]
    if not (settings["paper"] or settings["draws"]):
        steps.append({"kind": "decode", "columns": np.arange(n_columns)})
    groups = [{"dims": group["dims"], "gaussian": group} for group in chain["start"]["groups"]]
    traced = np.moveaxis(model["trace_values"], 2, 0)
    return {
        "schema": model["schema"],
        "family": "mice" if settings["draws"] else "missforest",
        "preset": "paper" if settings["paper"] else "default",
        "sampler": model["sampler_name"],
        "settings": settings
        | {"effort": "fast", "n_donors": settings["n_donors"] if settings["draws"] else None},
        "add_indicator": state.get("add_indicator", False),
        "disclosure": "it comes from a file of format 1, which did not keep them out",
        "chain": {
            "coding": _coding(chain["coding"]),
            "start": {"mean": chain["start"]["mean"], "groups": groups, "seed": None},
            "steps": steps,
        },
        "rules": None,
        "predictors": [],
        "find_rules": True,
        "trace": dict(zip(("oob_error", "fill_mean", "fill_sd"), traced, strict=True)),
        "from_format_1": True,
        "n_blank": model["n_blank"],
        "n_rows": model["n_rows"],
        "n_training_rows": model["n_training_rows"],
        "clustering": None,
    }


def _coding(coding: State) -> State:
    low, high, centre, spread = coding["scaling"].T
    quantiles, scores = np.moveaxis(coding["knots"], 1, 0)
    spread = np.where(coding["n_levels"] > 0, 1, spread)
    return coding | {
        "low": low,
        "high": high,
        "centre": centre,
        "spread": spread,
        "quantiles": quantiles,
        "normal_scores": scores,
    }


def _steps(link: State, settings: State) -> list[State]:
    sweep, donors = link["sweep"], link["donors"]
    starts = zip(
        ("output_starts", "tree_starts", "node_starts", "value_starts"), sweep["bounds"].T, strict=True
    )
    models = (
        sweep
        | dict(starts)
        | {"products": all_products(sweep["crossed"]), "cases": np.ones_like(sweep["columns"])}
    )
    models |= forests_state(SimpleNamespace(**models))
    if donors:
        matcher = {
            "model": models,
            "donors": donors | {"sorted_values": donors["ladder"], "reach": 0},
            "skipped": [],
        }
        return [
            {"kind": "match", "matchers": [matcher], "n_donors": settings["n_donors"], "seed": link["seed"]}
        ]
    predict = {"kind": "predict", "models": models}
    return [predict, {"kind": "decode", "columns": sweep["columns"]}] if settings["paper"] else [predict]
