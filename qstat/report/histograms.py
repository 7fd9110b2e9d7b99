"""Observed against filled values of one number. No bar of observed values stands for fewer than five rows."""

from typing import Any

import numpy as np

from qstat.arrays import Floats, Ints
from qstat.imputation.numerics.microaggregation import LEAST_ROWS

_BINS, _TAIL = 15, 0.01


def bin_edges(observed: Floats) -> Floats:
    """Round edges for all but the tails. Each bin spans as many recordable values, or some would stand out."""
    ordered = np.sort(observed)
    tail = min(max(LEAST_ROWS, int(_TAIL * len(ordered))) - 1, (len(ordered) - 1) // 2)
    low, high = ordered[tail], ordered[-1 - tail]
    gaps = np.diff(np.unique(ordered[tail : len(ordered) - tail]))
    n_bins = min(_BINS, max(3, len(ordered) // (2 * LEAST_ROWS)))
    wanted = (high - low) / n_bins or max(abs(low) / 10, 1.0)
    power = 10 ** np.floor(np.log10(wanted))
    width, step = power * next(k for k in (1, 2, 5, 10) if k * power >= 0.8 * wanted), 0.0
    usual = float(f"{np.median(gaps):.3g}") if len(gaps) else 0.0
    if usual > wanted / 20 and np.mean(np.abs(ordered / usual - np.rint(ordered / usual)) < 0.01) > 0.8:
        width, step = usual * np.ceil(width / usual - 1e-9), usual
    first, last = (np.floor((end + step / 2) / width + 1e-9) for end in (low, high))
    return np.arange(first, last + 2) * width - step / 2


def spread_thin(counts: Ints) -> Floats:
    """Each run of bins that it takes to hold five rows shares them evenly."""
    starts, held = [0], 0.0
    for place, count in enumerate(counts):
        if (held := held + count) >= LEAST_ROWS and counts[place + 1 :].sum() >= LEAST_ROWS:
            starts.append(place + 1)
            held = 0
    sizes = np.diff([*starts, len(counts)])
    return np.repeat(np.add.reduceat(counts, starts) / sizes, sizes)


def draw_histograms(axes: Any, groups: list[tuple[str, Floats, str]]) -> None:
    """Each group is a label, values and a colour, the observed first. Tails get labelled bars, set apart."""
    edges = bin_edges(groups[0][1])
    width = edges[1] - edges[0]
    gap = max(1.5 * width, 0.16 * (edges[-1] - edges[0]))
    tails: dict[float, str] = {}
    for number, (label, values, colour) in enumerate(groups):
        counts = np.bincount(np.searchsorted(edges, values, "right"), minlength=len(edges) + 1)
        inner = counts[1:-1] if number else spread_thin(counts[1:-1])
        axes.stairs(100 * inner / len(values), edges, fill=True, alpha=0.6, color=colour, label=label)
        for count, place, name in (
            (counts[0], edges[0] - gap, "lower"),
            (counts[-1], edges[-1] + gap, "higher"),
        ):
            if count:
                share, size = 100 * count / len(values), min(width, gap / 2)
                axes.bar(place, share, size, color=colour, alpha=0.6, hatch="////", edgecolor="white")
                tails[place] = name
    axes.locator_params(axis="x", nbins=5, steps=[1, 2, 5, 10], integer=bool(width >= 1))
    margin = 0.06 * (edges[-1] - edges[0])
    low, high = (
        edges[0] + margin * ("lower" in tails.values()),
        edges[-1] - margin * ("higher" in tails.values()),
    )
    locator = axes.xaxis.get_major_locator()
    ticks = [tick for tick in locator.tick_values(edges[0], edges[-1]) if low <= tick <= high]
    axes.set_xticks([*ticks, *tails], [*(f"{tick + 0:.6g}" for tick in ticks), *tails.values()], fontsize=8)
