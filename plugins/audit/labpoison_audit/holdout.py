"""Split the user's labels into training, validation, test and trusted labels."""

import numpy as np

from labpoison_core import DataError, NodeDataset
from labpoison_core.arrays import Floats, Ints
from labpoison_core.contracts import draw_stratified
from labpoison_core.data import TEST, TRAIN, TRUSTED, VALIDATION, find_nodes

TEST_SHARE, VALIDATION_SHARE = 0.25, 0.2  # Of the untrusted labels, and of the remainder.
MIN_LABELS = 20


def find_trusted(dataset: NodeDataset, trusted: object) -> Ints:
    """Return the indices of the nodes given as ids, or in tables of ids."""
    rows = np.sort(find_nodes(dataset, trusted))
    if len(unlabeled := rows[dataset.labels[rows] < 0]):
        raise DataError(
            f"The trusted node '{dataset.node_ids[unlabeled[0]]}' has no label in {dataset.name}. "
            "Label it, or take it off the list."
        )
    return rows


def draw_roles(dataset: NodeDataset, trusted: Ints, splits: int, seed: int) -> Ints:
    """Return each node's role; shape (splits, num_nodes).

    The latest labels are held out if they have times, and else the dataset's own test set is kept.
    """
    untrusted = np.setdiff1d(np.flatnonzero(dataset.labels >= 0), trusted)
    own = np.zeros((1, dataset.size), np.intp)
    if dataset.times is not None:
        own[0, _latest(dataset.name, dataset.times, untrusted)] = TEST
    elif dataset.roles is not None and dataset.own_splits:
        own = np.atleast_2d(dataset.roles) * (dataset.labels >= 0)
    roles = own[np.arange(splits) % len(own)]
    for split, row in enumerate(roles):
        _draw(dataset, row, untrusted, trusted, np.random.default_rng([abs(seed), split]))
    return roles


def _latest(name: str, times: Floats, nodes: Ints) -> Ints:
    """Return about the latest quarter of the `nodes`. Those of one time stay together."""
    dated = nodes[~np.isnan(times[nodes])]
    moments, counts = np.unique(times[dated], return_counts=True)
    if len(moments) < 2:
        raise DataError(
            f"The labels of {name} need at least two different times. Check --time-column."
        )
    later = len(dated) - counts.cumsum()[:-1]
    return dated[times[dated] > moments[np.abs(later - TEST_SHARE * len(dated)).argmin()]]


def _draw(
    dataset: NodeDataset, roles: Ints, untrusted: Ints, trusted: Ints, rng: np.random.Generator
) -> None:
    """Fill in the roles that one split lacks."""
    labels, exposed = dataset.labels, untrusted[roles[untrusted] != TEST]
    if (roles == TRAIN).any():
        exposed = exposed[roles[exposed] > 0]
    if len(exposed) < MIN_LABELS:
        kind = "untrusted labels" if len(trusted) else "labels"
        raise DataError(
            f"{dataset.name} has {len(exposed)} {kind}, too few "
            f"to train on and hold some out. Label at least {MIN_LABELS} nodes."
        )
    roles[exposed[roles[exposed] == 0]] = TRAIN
    if not (roles == TEST).any():
        roles[draw_share(exposed, labels, TEST_SHARE, rng)] = TEST
    roles[trusted[roles[trusted] != TEST]] = TRUSTED
    if not (roles == VALIDATION).any():
        training = np.flatnonzero(roles == TRAIN)
        roles[draw_share(training, labels, VALIDATION_SHARE, rng)] = VALIDATION


def draw_share(nodes: Ints, labels: Ints, share: float, rng: np.random.Generator) -> Ints:
    return nodes[draw_stratified(labels[nodes], round(share * len(nodes)), rng)]
