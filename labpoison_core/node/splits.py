"""Which nodes are labelled, which of those can be poisoned, and which are tested."""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from labpoison_core.arrays import Ints
from labpoison_core.data.masks import TEST, TRAIN, TRUSTED, VALIDATION
from labpoison_core.data.nodes import NodeDataset
from labpoison_core.errors import DataError
from labpoison_core.seeds import stream
from labpoison_core.study.protocol import Pitfall, Sampling

LABELS_PER_CLASS = 40
P1_VALIDATION, P1_TEST = 500, 1000


@dataclass(frozen=True)
class Split:
    """One split of the nodes. Every array holds node indices in ascending order.

    Attributes
    ----------
    labeled
        The nodes whose labels the defender gets.
    poisonable
        Those of them that the attacker can flip.
    test
        The nodes that accuracy is measured on. None of them is labelled.
    validation
        The labelled nodes that are set aside for validation, or None if the defender draws folds.
    trusted
        The labelled nodes that the defender knows to be right.
    """

    labeled: Ints
    poisonable: Ints
    test: Ints
    validation: Ints | None
    trusted: Ints


@dataclass(frozen=True)
class _Parts:
    """Three disjoint sets of nodes, and the `trusted` ones among `train`."""

    train: Ints
    validation: Ints
    test: Ints
    trusted: Ints


@lru_cache(maxsize=1)  # Every cell of a split asks for it.
def draw_split(dataset: NodeDataset, sampling: Sampling) -> Split:
    """Return the dataset's own split if it has one, and otherwise draw one.

    Parameters
    ----------
    dataset
        Only its nodes with a label take part.
    sampling
        Its ``labeled``, and the pitfalls P1 and P4, ask for a drawn split in any case.

    Examples
    --------
    >>> from labpoison_core import load_dataset
    >>> split = draw_split(load_dataset("demo"), Sampling(seed=0, split=0))
    >>> len(split.labeled), len(split.test)
    (200, 600)
    """
    pitfalls = set(sampling.pitfalls)
    if dataset.roles is not None and dataset.own_splits and not sampling.replaces_own_split:
        parts = _own_parts(dataset, dataset.roles, sampling.split)
        has_one_fold = len(parts.validation) > 0 or "p6" in pitfalls
    else:
        parts = _drawn_parts(dataset, sampling)
        has_one_fold = bool(pitfalls & {"p1", "p6"})
    _check_sizes(dataset, parts, has_one_fold, pitfalls)
    labeled = np.union1d(parts.train, parts.validation)
    exposed = parts.train if "p6" in pitfalls else labeled  # P6 keeps validation labels clean.
    return Split(
        labeled=labeled,
        poisonable=np.setdiff1d(exposed, parts.trusted),
        test=parts.test,
        validation=parts.validation if has_one_fold else None,
        trusted=parts.trusted,
    )


def _own_parts(dataset: NodeDataset, roles: Ints, split: int) -> _Parts:
    """Read one of the dataset's own splits. More splits than it has repeat them in turn."""
    roles = np.atleast_2d(roles)

    def nodes(*wanted: int) -> Ints:
        return np.flatnonzero(np.isin(roles[split % len(roles)], wanted) & (dataset.labels >= 0))

    parts = _Parts(nodes(TRAIN, TRUSTED), nodes(VALIDATION), nodes(TEST), nodes(TRUSTED))
    if not (len(parts.train) and len(parts.test)):
        raise DataError(
            f"The split of {dataset.name} has {len(parts.train)} training and {len(parts.test)} "
            "test nodes. Label some of each, or draw splits in its place with --labeled N."
        )
    return parts


def _drawn_parts(dataset: NodeDataset, sampling: Sampling) -> _Parts:
    """Shuffle the nodes, and take half the labels for training, half for validation, and the rest.

    P4 takes equally many nodes of each class. P1 has fixed numbers of validation and test nodes.
    """
    known = np.flatnonzero(dataset.labels >= 0)
    usual = min(LABELS_PER_CLASS * dataset.num_classes, len(known) // 2)
    size = sampling.labeled or dataset.labeled or usual
    take = _take_per_class if "p4" in sampling.pitfalls else _take_first
    shuffled = stream(sampling.seed, "split", sampling.split).permutation(known)
    train, rest = take(dataset, shuffled, size // 2)
    if "p1" in sampling.pitfalls:
        validation, test = rest[:P1_VALIDATION], rest[P1_VALIDATION:][:P1_TEST]
    else:
        validation, test = take(dataset, rest, size - size // 2)
    return _Parts(np.sort(train), np.sort(validation), np.sort(test), trusted=known[:0])


def _take_first(dataset: NodeDataset, nodes: Ints, count: int) -> tuple[Ints, Ints]:
    return nodes[:count], nodes[count:]


def _take_per_class(dataset: NodeDataset, nodes: Ints, count: int) -> tuple[Ints, Ints]:
    """A class with too few nodes gives all that it has."""
    members = (np.flatnonzero(dataset.labels[nodes] == c) for c in range(dataset.num_classes))
    rows = np.concatenate([each[: count // dataset.num_classes] for each in members])
    return nodes[rows], np.delete(nodes, rows)


def _check_sizes(
    dataset: NodeDataset, parts: _Parts, has_one_fold: bool, pitfalls: set[Pitfall]
) -> None:
    can_validate = len(parts.validation) or (not has_one_fold and len(parts.train) > 1)
    if not (len(parts.train) and can_validate and len(parts.test)):
        remedy = ", or drop the pitfall p1" if "p1" in pitfalls else ""
        remedy += ", or add validation nodes to keep clean" if "p6" in pitfalls else ""
        raise DataError(
            f"{dataset.name} gives {len(parts.train)} training, {len(parts.validation)} validation "
            f"and {len(parts.test)} test nodes, and none may be 0. Change --labeled{remedy}."
        )
