"""Kernels that deal rows into batches, find each batch's basis and record the picks."""

import numpy as np

from qstat.arrays import Floats, Ints
from qstat.dpp.classical import combine_rows
from qstat.hashing import below, scramble
from qstat.kernels import kernel, summing_kernel

# Features arrive as float32, so a remainder this small against its column is rounding.
_DEPENDENT = 1e-12
_CANCELLED = 1e-4


@kernel
def deal(order: Ints, n_batches: int, n_deals: int, seed: int) -> tuple[Ints, Ints]:
    """The members and sizes of `n_deals` × `n_batches` batches.

    Each run of `n_batches` rows in `order` is a stratum, and gives one row to every batch of a deal.
    """
    members = np.zeros((n_deals * n_batches, -(-len(order) // n_batches)), np.int64)
    sizes, seats = np.zeros(len(members), np.int64), np.arange(n_batches)
    for number in range(n_deals):
        key = scramble(seed, number)
        for start in range(0, len(order), n_batches):
            for i in range(min(n_batches, len(order) - start)):
                other = i + below(scramble(key, start + i), n_batches - i)
                seats[i], seats[other] = seats[other], seats[i]
                batch = number * n_batches + seats[i]
                members[batch, sizes[batch]] = order[start + i]
                sizes[batch] += 1
    return members, sizes


@summing_kernel
def orthonormalise(views: Floats, members: Ints, sizes: Ints, batches: Ints) -> tuple[Floats, Ints]:
    """Gram–Schmidt bases and ranks of `batches`. `views` is (deals, rows, features)."""
    k, n = views.shape[2], 0
    for batch in batches:
        n = max(n, sizes[batch])
    vectors, ranks = np.zeros((len(batches), k, n)), np.zeros(len(batches), np.int64)
    overlaps, shadow = np.empty(k), np.empty(n)
    for at, batch in enumerate(batches):
        basis, view, rank = vectors[at], batch * len(views) // len(members), 0
        for i in range(sizes[batch]):
            for j in range(k):
                basis[j, i] = views[view, members[batch, i], j]
        for j in range(k):
            whole = 0.0
            for i in range(n):
                whole += basis[j, i] * basis[j, i]
            left = whole
            for _ in range(2 if rank else 0):
                for earlier in range(rank):
                    overlap = 0.0
                    for i in range(n):
                        overlap += basis[earlier, i] * basis[j, i]
                    overlaps[earlier] = overlap
                combine_rows(basis, overlaps, rank, shadow)
                left = 0.0
                for i in range(n):
                    basis[j, i] -= shadow[i]
                    left += basis[j, i] * basis[j, i]
                if left > _CANCELLED * whole:  # Otherwise digits were lost, and a second pass restores them.
                    break
            if left > _DEPENDENT * whole and rank < sizes[batch]:
                scale = 1.0 / np.sqrt(left)
                for i in range(n):
                    basis[rank, i] = basis[j, i] * scale
                rank += 1
        basis[rank:] = 0.0
        if rank == 0:  # Rows of zeros are all alike, so any one will do.
            basis[0, : sizes[batch]], rank = 1.0 / np.sqrt(sizes[batch]), 1
        ranks[at] = rank
    return vectors, ranks


@kernel
def record(picks: Ints, members: Ints, sizes: Ints, batches: Ints, trees: Ints, counts: Ints) -> None:
    """Mark draw d of batch b for tree `trees[b] + d`, and take the first draw's rows out of the batch."""
    for at, batch in enumerate(batches):
        for draw in range(picks.shape[1]):
            for j in range(picks.shape[2]):
                if picks[at, draw, j] >= 0:
                    counts[trees[batch] + draw, members[batch, picks[at, draw, j]]] = 1
        kept = 0
        for i in range(sizes[batch]):
            members[batch, kept] = members[batch, i]
            kept += counts[trees[batch], members[batch, i]] == 0
        sizes[batch] = kept


@kernel
def settle_small(members: Ints, sizes: Ints, k: int, trees: Ints, n_draws: int, counts: Ints) -> Ints:
    """A batch of k rows or fewer leaves no choice, and goes in whole. Returns the batches left to sample."""
    left, n_left = np.empty(len(sizes), np.int64), 0
    for batch in range(len(sizes)):
        if trees[batch] >= len(counts):
            continue
        if sizes[batch] > k:
            left[n_left] = batch
            n_left += 1
            continue
        for draw in range(n_draws):
            for i in range(sizes[batch]):
                counts[trees[batch] + draw, members[batch, i]] = 1
        sizes[batch] = 0
    return left[:n_left]
