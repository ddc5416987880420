"""How the defender divides its labels."""

import numpy as np

from labpoison_core.arrays import Ints


def draw_stratified(labels: Ints, count: int, rng: np.random.Generator) -> Ints:
    """Return `count` random positions, with as nearly the same share of each class as can be.

    The same generator gives nearly the same draw for nearly the same labels, which keeps the
    clean and the poisoned run paired.
    """
    order = rng.permutation(len(labels))
    quantile = np.empty(len(labels))
    for label in np.unique(labels):
        members = labels[order] == label
        quantile[members] = (np.arange(members.sum()) + 0.5) / members.sum()
    return np.sort(order[np.argsort(quantile, kind="stable")[:count]])


def draw_half(labels: Ints, rng: np.random.Generator) -> Ints:
    """Return the positions of one fold's validation labels."""
    return draw_stratified(labels, len(labels) // 2, rng)
