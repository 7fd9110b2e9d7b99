"""The tree kernels against plain NumPy."""

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.optimize import nnls

from qstat.forest.growing import NO_LIMIT
from qstat.forest.random_trees import grow_random
from qstat.forest.trees import Growth, out_of_bag, relative_error, sum_leaves, trimmed
from qstat.imputation.numerics.boosting import boost
from qstat.imputation.numerics.column_models import CUT_BITS, ColumnModel, pack, predict, to_bits

cases = settings(derandomize=True, deadline=None, max_examples=12)
seeds, row_counts, output_counts = (
    st.integers(0, 10**6),
    st.sampled_from([9, 60, 1100]),
    st.sampled_from([1, 3, 6]),
)


def problem(seed, n_rows, n_outputs):
    rng = np.random.default_rng(seed)
    features = rng.normal(size=(n_rows, 32)).round(1).astype(np.float32)
    targets = (features[:, :n_outputs] ** 2 + rng.normal(size=(n_rows, n_outputs))).astype(np.float32)
    return features, targets, rng.integers(3, size=(4, n_rows), dtype=np.uint8)


def paths(trees, root, features):
    """The nodes of each row, from the root to its leaf."""
    for row in features:
        path = [root]
        while trees.jump[node := path[-1]]:
            path.append(node + int(trees.jump[node]) + int(row[trees.feature[node]] > trees.threshold[node]))
        yield path


def leaves(trees, features):
    """(trees, rows, outputs)"""
    return np.array(
        [[trees.value[path[-1]] for path in paths(trees, root, features)] for root in trees.roots]
    )


@cases
@given(seeds, row_counts, output_counts, st.integers(1, 4), st.sampled_from([2, NO_LIMIT]))
def test_a_random_trees_nodes_hold_the_means_of_their_rows(seed, n_rows, n_outputs, leaf, depth):
    features, targets, counts = problem(seed, n_rows, n_outputs)
    *arrays, sizes = grow_random(features, targets, counts, Growth(leaf, 2, depth, 3, 1), seed, 0)
    trees = trimmed(arrays)
    met, sums = np.zeros(len(sizes)), np.zeros(trees.value.shape)
    for root, own in zip(trees.roots, counts, strict=True):
        for path, count, target in zip(paths(trees, root, features), own, targets, strict=True):
            met[path] += count
            sums[path] += count * target
            assert len(path) <= depth + 1
    assert np.array_equal(met, sizes)
    assert np.delete(sizes, trees.roots).min(initial=leaf) >= leaf
    np.testing.assert_allclose(trees.value, sums / met[:, np.newaxis], atol=1e-5)


@cases
@given(seeds, row_counts, output_counts)
def test_sums_and_out_of_bag_means_equal_a_walk_down_each_tree(seed, n_rows, n_outputs):
    features, targets, counts = problem(seed, n_rows, n_outputs)
    trees = trimmed(grow_random(features, targets, counts, Growth(1, 2, NO_LIMIT, 2, 1), seed, 0))
    walked, rows, unseen = leaves(trees, features), np.arange(n_rows)[::-1].copy(), counts == 0
    np.testing.assert_allclose(sum_leaves(trees, features, rows), walked.sum(axis=0)[rows], atol=1e-4)
    means = (walked * unseen[..., np.newaxis]).sum(axis=0) / np.maximum(unseen.sum(axis=0), 1)[:, np.newaxis]
    np.testing.assert_allclose(out_of_bag(trees, features, counts)[0], means, atol=1e-4)
    expected = np.sqrt(np.square(means - targets).sum() / targets.var(axis=0).sum() / n_rows)
    np.testing.assert_allclose(relative_error(means.astype(np.float32), targets), expected, rtol=1e-4)


@cases
@given(seeds, output_counts)
def test_a_boosted_forest_is_what_it_reports_and_no_rescaling_improves_it(seed, n_outputs):
    features, targets, _ = problem(seed, 300, n_outputs)
    halves = np.random.default_rng(seed).integers(2, size=(2, 300), dtype=np.uint8)
    counts, base = (
        np.vstack([halves, 1 - halves]),
        (0.5 * targets + features[:, -n_outputs:]).astype(np.float32),
    )
    dims, growth = np.arange(20)[::-1].copy(), Growth(1, 4, NO_LIMIT, 2, 1)
    fit = boost(features, dims, targets, base, counts, np.arange(300), growth, seed)
    forest = 2 * (leaves(fit.trees, features) * (counts == 0)[..., np.newaxis]).sum(axis=0)
    np.testing.assert_allclose(fit.oob, fit.intercept + fit.weight * base + forest, atol=1e-4)
    errors = [relative_error(each, targets) for each in (base, fit.oob)]
    np.testing.assert_allclose([fit.base_error, fit.error], errors, rtol=1e-4)
    first, second, wanted = ((each - each.mean(axis=0)).ravel() for each in (base, forest, targets))
    assert fit.error < 1.01 * nnls(np.column_stack([first, second]), wanted)[1] / np.linalg.norm(wanted)


@cases
@given(seeds, output_counts)
def test_packed_models_fill_their_own_cells_from_the_rows_as_they_were(seed, n_outputs):
    features, targets, counts = problem(seed, 60, n_outputs)
    rng, starts = np.random.default_rng(seed), np.array([0, n_outputs, 2 * n_outputs, 30])
    trees = trimmed(grow_random(features, targets, counts, Growth(1, 2, NO_LIMIT, 2, 1), seed, 0))
    linear = (rng.normal(size=(3, n_outputs, 31)) * (rng.random((3, 1, 31)) < 0.4)).astype(np.float32)
    models = [
        ColumnModel(j, own, trees, case=case)
        for j, case, own in zip((0, 1, 1), (1, 1, 2), linear, strict=True)
    ]
    marks, origins, expected = (
        rng.integers(3, size=(3, 90), dtype=np.uint8),
        rng.permutation(90)[:60],
        features.copy(),
    )
    for column, own, _, _, case in models:
        predicted = leaves(trees, features).sum(axis=0) + features[:, :30] @ own[:, :30].T + own[:, 30]
        rows = marks[column, origins] == case
        expected[rows, starts[column] : starts[column + 1]] = predicted[rows]
    predict(pack(models), np.arange(3), starts, marks, origins, features, features)
    np.testing.assert_allclose(features, expected, atol=1e-4)


def test_cuts_that_were_grown_rounded_do_not_move_in_a_saved_model():
    features, targets, counts = problem(0, 1100, 1)
    features *= np.logspace(-6, 2, 32, dtype=np.float32)
    cuts = grow_random(features, targets, counts, Growth(1, 2, NO_LIMIT, 2, 1, CUT_BITS), 0, 0)[2]
    assert np.isfinite(cuts).sum() > 1000
    assert np.array_equal(to_bits(cuts, CUT_BITS), cuts)
