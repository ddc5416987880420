"""How the defender divides its labels."""

import numpy as np

from labpoison_core.arrays import Ints


def draw_stratified(labels: Ints, count: int, rng: np.random.Generator) -> Ints:
    """Draw a stratified sample: nearly the same share of each class.

    The same generator gives nearly the same draw for nearly the same labels, which keeps the
    clean and the poisoned run paired.

    Parameters
    ----------
    labels : shape (n,)
        Class indices.
    count
        How many to draw.
    rng
        The source of random numbers.

    Returns
    -------
    shape (count,)
        Positions in `labels`, in ascending order.

    Examples
    --------
    >>> labels = np.array([0, 0, 0, 0, 1, 1])
    >>> labels[draw_stratified(labels, 3, np.random.default_rng(0))].tolist()
    [0, 0, 1]
    """
    order = rng.permutation(len(labels))
    quantile = np.empty(len(labels))
    for label in np.unique(labels):
        members = labels[order] == label
        quantile[members] = (np.arange(members.sum()) + 0.5) / members.sum()
    return np.sort(order[np.argsort(quantile, kind="stable")[:count]])


def draw_half(labels: Ints, rng: np.random.Generator) -> Ints:
    """Return the positions of one fold's validation labels: a stratified half of `labels`."""
    return draw_stratified(labels, len(labels) // 2, rng)
