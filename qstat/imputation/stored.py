"""A chain as JSON values and arrays, and back. Kernels do not check bounds, so loading does."""

from dataclasses import asdict
from typing import Any, NamedTuple, TypeVar

import numpy as np

from qstat.imputation.coding import N_KNOTS, Coding
from qstat.imputation.conditioning import Gaussian
from qstat.imputation.donors import Donors
from qstat.imputation.filling import Chain, Link
from qstat.imputation.settings import Settings
from qstat.imputation.start import Start
from qstat.imputation.sweeps import Sweep
from qstat.tables import Schema

Arrays = TypeVar("Arrays", bound=NamedTuple)

_TYPES: dict[type, str] = {
    Coding: "i8 i8 i8 f8 f8 i8 f4",
    Gaussian: "f8 f8 f8",
    Sweep: "i8 i8 f4 i8 u4 f4 u4 f4 i8",
    Donors: "f8 f4 f8 f8 f8 f8 f8",
}


def chain_state(chain: Chain) -> dict[str, Any]:
    links = [
        {"sweep": sweep._asdict(), "donors": donors and donors._asdict(), "seed": seed}
        for sweep, donors, seed in chain.links
    ]
    groups = [{"dims": dims, **gaussian._asdict()} for dims, gaussian in chain.start.groups]
    parts = {
        "coding": chain.coding._asdict(),
        "start": {"mean": chain.start.mean, "groups": groups},
        "links": links,
    }
    return {"settings": asdict(chain.settings), **parts}


def chain_from_state(state: dict[str, Any], schema: Schema) -> Chain:
    links = [
        Link(
            _arrays(Sweep, link["sweep"]),
            link["donors"] and _arrays(Donors, link["donors"]),
            int(link["seed"]),
        )
        for link in state["links"]
    ]
    settings = Settings(**state["settings"])
    groups = [
        (np.asarray(group["dims"], np.int64), _arrays(Gaussian, group)) for group in state["start"]["groups"]
    ]
    start = Start(np.asarray(state["start"]["mean"], np.float64), groups)
    chain = Chain(settings, _arrays(Coding, state["coding"]), start, links)
    _check_coding(chain, schema)
    _require(settings.n_donors >= 1)
    for link in links:
        _check_link(link, chain.coding)
    return chain


def _arrays(kind: type[Arrays], state: dict[str, Any]) -> Arrays:
    types = zip(kind._fields, _TYPES[kind].split(), strict=True)
    return kind._make(np.ascontiguousarray(state[name], dtype) for name, dtype in types)


def _require(*conditions: Any) -> None:
    if not all(np.all(condition) for condition in conditions):
        raise ValueError("its arrays do not fit together")


def _check_coding(chain: Chain, schema: Schema) -> None:
    coding, n_columns = chain.coding, len(schema.modelled)
    widths, n_dims = np.diff(coding.starts), coding.starts[-1]
    _require(
        coding.n_levels.tolist() == [len(column.levels) for column in schema.modelled],
        coding.starts.shape == (n_columns + 1,) and coding.outputs.shape == (n_columns,),
        coding.scaling.shape == (n_columns, 4) and coding.knots.shape == (n_columns, 2, N_KNOTS),
        coding.starts[0] == 0 and coding.outputs >= 1,
        np.where(
            coding.n_levels > 0, widths == coding.outputs, (coding.outputs == 1) & np.isin(widths, (1, 2))
        ),
        coding.code_starts.tolist() == [0, *np.cumsum(coding.n_levels * widths)],
        coding.codes.shape == (coding.code_starts[-1],),
        chain.start.mean.shape == (n_dims,),
    )
    for dims, (mean, covariance, precision) in chain.start.groups:
        _require(dims.shape == mean.shape == (len(dims),), (dims >= 0) & (dims < n_dims))
        _require(covariance.shape == precision.shape == (len(dims), len(dims)))


def _check_link(link: Link, coding: Coding) -> None:
    sweep, donors, n_dims = link.sweep, link.donors, coding.starts[-1]
    _require(len(sweep.columns) > 0, sweep.columns >= 0, sweep.bounds.shape == (len(sweep.columns) + 1, 4))
    n_outputs, n_trees, n_nodes, n_values = np.diff(sweep.bounds, axis=0).T
    _require(n_outputs == coding.outputs[sweep.columns], n_trees >= 0, n_nodes >= 0, sweep.bounds[0] == 0)
    totals, n_terms = sweep.bounds[-1], n_dims + 1 + len(sweep.crossed) * (len(sweep.crossed) + 1) // 2
    _require(
        sweep.linear.shape == (totals[0], n_terms) and sweep.roots.shape == (totals[1],),
        sweep.feature.shape == sweep.threshold.shape == sweep.jump.shape == (totals[2],),
        sweep.value.shape == (totals[3],) and n_values == n_nodes * n_outputs,
    )
    left_to_end = np.repeat(sweep.bounds[1:, 2], n_nodes) - np.arange(totals[2])
    _require(
        (sweep.roots >= 0) & (sweep.roots < np.repeat(n_nodes, n_trees)),
        sweep.feature < n_dims,
        (sweep.crossed >= 0) & (sweep.crossed < n_dims),
        np.where(sweep.jump == 0, sweep.threshold == np.inf, sweep.jump < left_to_end - 1),
    )
    if donors is not None:
        n_levels = coding.n_levels[sweep.columns[0]]
        _require(
            donors.values.shape == donors.keys.shape == (len(donors.keys),) and len(donors.keys) > 0,
            donors.predictions.shape == (len(donors.keys), n_outputs[0]),
            np.diff(donors.keys) >= 0,
            n_levels == 0 or (donors.values >= 0) & (donors.values < n_levels),
        )
        if len(donors.spread):
            _require(
                n_levels == 0 and donors.spread.shape == (n_dims + 2,) and len(donors.ladder) > 0,
                donors.residuals.shape == donors.sizes.shape == donors.keys.shape,
            )
