"""Count the predictions of a ridge model that each single label flip changes."""

from dataclasses import dataclass

import numpy as np

from labpoison_core.arrays import Floats, Ints
from labpoison_linear.ridge import Ridge

BLOCK = 2**21  # Number of weights in memory at a time.


@dataclass(frozen=True)
class Influence:
    """The effect of flipping each training label alone.

    Attributes
    ----------
    changes : shape (n_labeled,)
        Number of predictions that change when the label is flipped to its `worst` class.
    worst : shape (n_labeled,)
        The new class that changes the most predictions.
    reach : shape (n_labeled,)
        Sum of the label's absolute weights in the predictions. It breaks ties in `changes`.
    """

    changes: Ints
    worst: Ints
    reach: Floats


def influence(ridge: Ridge, one_hot: Floats, labeled: Ints, nodes: Ints) -> Influence:
    """Count the predictions on `nodes` that each flip changes, excluding the flipped node."""
    kernel, labels, classes = ridge.kernel, one_hot.argmax(1), one_hot.shape[1]
    left = ridge.factor[nodes]
    scores = left @ (kernel.vectors.T @ one_hot)
    best, top = scores.argmax(1), np.sort(scores)[:, -2:]
    counts, reach = np.zeros(one_hot.shape, np.intp), np.zeros(len(labels))
    for block in np.array_split(np.arange(len(labels)), len(labels) * len(nodes) // BLOCK + 1):
        weights = left @ kernel.vectors[block].T * (nodes[:, None] != labeled[block])
        reach[block] = np.abs(weights).sum(0)
        # A flip lowers a margin by at most twice its weight, so most pairs can be skipped.
        node, column = np.nonzero(2 * np.abs(weights) > (top[:, 1] - top[:, 0])[:, None])
        weight, label = weights[node, column], block[column]
        without = scores[node] - weight[:, None] * one_hot[label]
        for new in range(classes):
            after = without + np.outer(weight, np.arange(classes) == new)
            changed = after.argmax(1) != best[node]
            counts[:, new] += np.bincount(label[changed], minlength=len(labels))
    counts[np.arange(len(labels)), labels] = -1
    return Influence(counts.max(1), counts.argmax(1), reach)
