"""Vote over models that each see a part of the labels (Levine and Feizi 2021)."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.random import Generator

from labpoison_core import GCN, Count, DefenderView, Defense, LabpoisonError, NeuralDefense
from labpoison_core.arrays import Floats, Ints
from labpoison_core.contracts import Filtered, Metric, fit_defense
from labpoison_defenses.pagerank import pagerank

TELEPORT = 0.1


class PartitionVote(Defense):
    """A certified majority vote of models trained on disjoint partitions of the labels.

    One flip changes at most one vote, which gives the certificate (Levine and Feizi 2021).

    Attributes
    ----------
    base
        The defence trained on each partition. It is not tuned, gets no validation labels, and
        cannot have a filter in front.
    partitions
        The number of partitions. At most about half this many flips can be certified.
    pseudo_labels
        The number of nodes per class that label propagation adds to each partition, as in ST-GPA
        (Gosch et al.).
    rounds
        The number of self-training rounds. Each adds `pseudo_labels` more nodes per class.
    epochs
        The number of epochs for a neural base, unless the base sets its own.

    Examples
    --------
    >>> PartitionVote(base="sgc", partitions=5).label
    'partition-vote:base=sgc,partitions=5'
    """

    name = "partition-vote"
    validates = False
    robust = True
    guarantee = (
        "this vote, with these settings and this seed, on a CPU; not its base model alone, "
        "and not behind a filter"
    )
    base: Defense = GCN()
    partitions: Count = 10
    pseudo_labels: Count = 20
    rounds: Count = 1
    epochs: Count = 30

    def __post_init__(self) -> None:
        if isinstance(self.base, Filtered):
            raise LabpoisonError("The base of partition-vote cannot have a filter in front.")

    def fit(self, view: DefenderView, rng: Generator) -> Votes:
        """Train `base` on each partition of the training labels, and count the votes."""
        base = self.base.untuned()
        if isinstance(base, NeuralDefense) and base.epochs == type(base).epochs:
            base = replace(base, epochs=self.epochs)
        nodes, order = np.arange(view.graph.num_nodes), np.argsort(view.train_nodes)
        view = replace(view, metric=Metric())  # The pseudo-labels even out the classes.
        votes = np.zeros((len(nodes), view.num_classes), np.intp)
        # Each partition has its own generator, so a flip cannot change another's random draws.
        for index, part_rng in enumerate(rng.spawn(min(self.partitions, len(order)))):
            rows = order[index :: self.partitions]
            part = replace(
                view, train_nodes=view.train_nodes[rows], train_labels=view.train_labels[rows]
            )
            scores = _propagate(part, part.train_nodes, part.train_labels)
            for stage in range(1, self.rounds + 2):
                enlarged = _add_pseudo_labels(part, scores, stage * self.pseudo_labels)
                [predicted] = fit_defense(base, enlarged, part_rng).predictions(nodes)
                scores = _propagate(part, nodes, predicted) * np.eye(view.num_classes)[predicted]
            votes[nodes, predicted] += 1
        return Votes(votes)


@dataclass(frozen=True)
class Votes:
    """The predictor of `PartitionVote`. A tie goes to the lower class index.

    Attributes
    ----------
    counts : shape (num_nodes, num_classes)
        The number of votes for each class.
    """

    counts: Ints

    def predict(self, nodes: Ints) -> Ints:
        """Return the class with the most votes for each of `nodes`."""
        return self.counts[nodes].argmax(1)

    def class_scores(self, nodes: Ints) -> Floats:
        """Return each class's share of the votes for each of `nodes`."""
        return self.counts[nodes] / self.counts[nodes].sum(1, keepdims=True)

    def radius(self, nodes: Ints) -> Ints:
        """Return the number of flips that provably cannot change each node's prediction.

        A flip moves at most one vote, which reduces the margin by at most two.
        """
        counts, winners = self.counts[nodes], self.predict(nodes)[:, None]
        classes = np.arange(counts.shape[1])
        others = np.where(classes == winners, 0, counts + (classes < winners))
        return (counts.max(1) - others.max(1)) // 2


def _propagate(view: DefenderView, nodes: Ints, labels: Ints) -> Floats:
    """Return each class's personalised PageRank from `nodes`; shape (num_nodes, num_classes)."""
    seeds = np.zeros((view.graph.num_nodes, view.num_classes))
    seeds[nodes, labels] = 1
    return pagerank(view.graph.propagation, seeds / np.maximum(seeds.sum(0), 1), TELEPORT)


def _add_pseudo_labels(part: DefenderView, scores: Floats, count: int) -> DefenderView:
    """Add, for each class, the `count` unlabelled nodes where it has the largest margin."""
    labels = np.full(len(scores), -1)
    top = np.sort(scores)[:, -2:]
    lead, leader = top[:, 1] - top[:, 0], scores.argmax(1)
    lead[part.train_nodes] = 0
    for label in range(part.num_classes):
        members = np.flatnonzero((leader == label) & (lead > 0))
        labels[members[np.argsort(-lead[members], kind="stable")[:count]]] = label
    labels[part.train_nodes] = part.train_labels
    nodes = np.flatnonzero(labels >= 0)
    return replace(part, train_nodes=nodes, train_labels=labels[nodes])
