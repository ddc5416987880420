"""How many of a ridge model's predictions hang on each single label."""

from dataclasses import dataclass

import numpy as np

from labpoison_core.arrays import Floats, Ints
from labpoison_linear.ridge import Ridge

BLOCK = 2**21  # Weights held at a time.


@dataclass(frozen=True)
class Influence:
    """For each label: the `worst` class to give it, and how many predictions that `changes`.

    `reach` is the total size of its weights, which orders labels that change equally many.
    """

    changes: Ints
    worst: Ints
    reach: Floats


def influence(ridge: Ridge, one_hot: Floats, labeled: Ints, nodes: Ints) -> Influence:
    """Count exactly, among `nodes`, the other nodes whose class changes with each possible flip."""
    kernel, labels, classes = ridge.kernel, one_hot.argmax(1), one_hot.shape[1]
    left = ridge.factor[nodes]
    scores = left @ (kernel.vectors.T @ one_hot)
    best, top = scores.argmax(1), np.sort(scores)[:, -2:]
    counts, reach = np.zeros(one_hot.shape, np.intp), np.zeros(len(labels))
    for block in np.array_split(np.arange(len(labels)), len(labels) * len(nodes) // BLOCK + 1):
        weights = left @ kernel.vectors[block].T * (nodes[:, None] != labeled[block])
        reach[block] = np.abs(weights).sum(0)
        # A flip narrows a lead by at most twice its weight, so few pairs need a closer look.
        node, column = np.nonzero(2 * np.abs(weights) > (top[:, 1] - top[:, 0])[:, None])
        weight, label = weights[node, column], block[column]
        without = scores[node] - weight[:, None] * one_hot[label]
        for new in range(classes):
            turned = (without + np.outer(weight, np.arange(classes) == new)).argmax(1) != best[node]
            counts[:, new] += np.bincount(label[turned], minlength=len(labels))
    counts[np.arange(len(labels)), labels] = -1
    return Influence(counts.max(1), counts.argmax(1), reach)
