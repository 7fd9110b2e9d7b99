"""Trees in few bytes. Nodes are in breadth-first order, so which of them are leaves gives each tree's shape."""

from typing import Any

import numpy as np

from qstat.arrays import Floats, Ints


def in_byte_planes(numbers: Floats) -> Ints:
    """(bytes a number, numbers), at half precision if that loses nothing. Like bytes then compress together."""
    with np.errstate(over="ignore"):
        half = numbers.astype("<f2")
    exact = half if np.array_equal(half, numbers) else numbers.astype("<f4")
    return np.ascontiguousarray(exact.view(np.uint8).reshape(-1, exact.itemsize).T)


def from_byte_planes(planes: Ints) -> Floats:
    return np.ascontiguousarray(planes.T, np.uint8).view(f"<f{len(planes)}").ravel().astype(np.float32)


def forests_state(models: Any) -> dict[str, Any]:
    """From the fields of `PackedModels`."""
    is_split, n_nodes = models.jump > 0, np.diff(models.node_starts)
    in_leaves = np.repeat(~is_split, np.repeat(np.diff(models.output_starts), n_nodes))
    features = models.feature[is_split]
    return {
        "is_split": np.packbits(is_split),
        "features": features.astype(np.min_scalar_type(features.max(initial=0))),
        "thresholds": in_byte_planes(models.threshold[is_split]),
        "leaves": in_byte_planes(models.value[in_leaves]),
    }


def forests_from_state(state: dict[str, Any], layout: dict[str, Ints]) -> dict[str, Any]:
    """The node arrays of `PackedModels`, given its others in `layout`."""
    node_starts, n_outputs = layout["node_starts"], np.diff(layout["output_starts"])
    is_split = np.unpackbits(state["is_split"])[: node_starts[-1]].astype(bool)
    n_nodes = np.diff(node_starts)
    if len(is_split) != node_starts[-1] or (n_nodes < 0).any():
        raise ValueError("its trees do not fit together")
    roots = layout["roots"] + np.repeat(node_starts[:-1], np.diff(layout["tree_starts"]))
    root = np.repeat(roots, np.diff(roots, append=len(is_split)))
    splits_before = np.cumsum(is_split) - is_split
    left = root + 1 + 2 * (splits_before - splits_before[root])
    feature, threshold = np.zeros(len(is_split), np.uint32), np.full(len(is_split), np.inf, np.float32)
    feature[is_split], threshold[is_split] = state["features"], from_byte_planes(state["thresholds"])
    in_leaves = np.repeat(~is_split, np.repeat(n_outputs, n_nodes))
    value = np.zeros(len(in_leaves), np.float32)
    value[in_leaves] = from_byte_planes(state["leaves"])
    jump = ((left - np.arange(len(left))) * is_split).astype(np.uint32)
    return {"feature": feature, "threshold": threshold, "jump": jump, "value": value}
