"""Which nodes are labelled."""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from labpoison_core.arrays import Ints
from labpoison_core.data.nodes import TEST, TRAIN, TRUSTED, VALIDATION, NodeDataset
from labpoison_core.errors import DataError
from labpoison_core.seeds import stream
from labpoison_core.study import Sampling

LABELS_PER_CLASS = 40
OLD_VALIDATION, OLD_TEST = 500, 1000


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
    trusted
        Those of them that the defender knows to be right.
    """

    labeled: Ints
    poisonable: Ints
    test: Ints
    validation: Ints | None
    trusted: Ints


@lru_cache(maxsize=1)  # Every cell of a split asks for it.
def draw_split(dataset: NodeDataset, sampling: Sampling) -> Split:
    """Draw the labelled nodes uniformly, unless the data brings its own split."""
    pitfalls = set(sampling.pitfalls)
    known = np.flatnonzero(dataset.labels >= 0)
    is_own = dataset.roles is not None and not (sampling.labeled or pitfalls & {"p1", "p4"})
    if dataset.roles is not None and is_own:
        roles = np.atleast_2d(dataset.roles)
        roles = roles[sampling.split % len(roles), known]
        validation, test, trusted = (known[roles == role] for role in (VALIDATION, TEST, TRUSTED))
        train = known[(roles == TRAIN) | (roles == TRUSTED)]
    else:
        train, validation, test = map(np.sort, _draw_parts(dataset, known, sampling))
        trusted = known[:0]
    if is_own and not len(validation) and "p6" not in pitfalls and len(train) > 1 and len(test):
        return Split(train, np.setdiff1d(train, trusted), test, None, trusted)
    if is_own and not (len(train) and len(test)):
        raise DataError(
            f"The split of {dataset.name} has {len(train)} training and {len(test)} test nodes. "
            "Label some of each, or draw splits in its place with --labeled N."
        )
    if not (len(train) and len(validation) and len(test)):
        raise DataError(
            f"{dataset.name} gives {len(train)} training, {len(validation)} validation and "
            f"{len(test)} test nodes, and none may be 0. Change --labeled"
            + (", or drop the pitfall p1." if "p1" in pitfalls else ".")
        )
    labeled = np.union1d(train, validation)
    is_fixed = is_own or pitfalls & {"p1", "p6"}
    reach = np.setdiff1d(train if "p6" in pitfalls else labeled, trusted)
    return Split(labeled, reach, test, validation if is_fixed else None, trusted)


def _draw_parts(dataset: NodeDataset, known: Ints, sampling: Sampling) -> tuple[Ints, Ints, Ints]:
    usual = min(LABELS_PER_CLASS * dataset.num_classes, len(known) // 2)
    size = sampling.labeled or dataset.labeled or usual
    equalized = "p4" in sampling.pitfalls

    def take(pool: Ints, count: int, equalized: bool) -> tuple[Ints, Ints]:
        rows = np.arange(len(pool))[:count]
        if equalized:  # A class that is too small gives all it has.
            classes = (
                np.flatnonzero(dataset.labels[pool] == c) for c in range(dataset.num_classes)
            )
            rows = np.concatenate([members[: count // dataset.num_classes] for members in classes])
        return pool[rows], np.delete(pool, rows)

    order = stream(sampling.seed, "split", sampling.split).permutation(known)
    train, rest = take(order, size // 2, equalized)
    if "p1" in sampling.pitfalls:
        return train, rest[:OLD_VALIDATION], rest[OLD_VALIDATION:][:OLD_TEST]
    return train, *take(rest, size - size // 2, equalized)
