"""Which nodes are labelled, and how the defender divides them."""

from dataclasses import dataclass

import numpy as np

from labpoison_core.arrays import Ints
from labpoison_core.data.nodes import TEST, TRAIN, VALIDATION, NodeDataset
from labpoison_core.errors import DataError
from labpoison_core.seeds import stream
from labpoison_core.study import Sampling

LABELS_PER_CLASS = 40


@dataclass(frozen=True)
class Split:
    """Sorted node indices.

    Attributes
    ----------
    labeled
        The nodes whose labels the defender gets.
    poisonable
        Those of them that the attacker can reach.
    validation
        Those of them set aside for validation, or None if the defender draws folds.
    """

    labeled: Ints
    poisonable: Ints
    test: Ints
    validation: Ints | None = None


def draw_split(dataset: NodeDataset, sampling: Sampling) -> Split:
    """Draw the labelled nodes uniformly, unless the data brings its own split."""
    known = np.flatnonzero(dataset.labels >= 0)
    if dataset.roles is not None and sampling.labeled is None:
        roles = dataset.roles[known]
        train, validation, test = (known[roles == role] for role in (TRAIN, VALIDATION, TEST))
        if not (len(train) and len(validation) and len(test)):
            raise DataError(f"{dataset.name}: its own split has an empty part. Use --labeled.")
        labeled = np.union1d(train, validation)
        return Split(labeled, labeled, test, validation)
    usual = min(LABELS_PER_CLASS * dataset.num_classes, len(known) // 2)
    size = sampling.labeled or dataset.labeled or usual
    if not 2 <= size < len(known):
        raise DataError(
            f"{dataset.name} has {len(known)} nodes with a label: {size} labelled nodes leave "
            "none for training, validation or testing. Change --labeled."
        )
    order = stream(sampling.seed, "split", sampling.split).permutation(known)
    labeled = np.sort(order[:size])
    return Split(labeled, labeled, np.sort(order[size:]))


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
