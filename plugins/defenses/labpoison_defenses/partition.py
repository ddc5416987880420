"""Vote over models that each see a part of the labels (Levine and Feizi 2021)."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np
from numpy.random import Generator

from labpoison_core import GCN, Count, DefenderView, Defense, LabpoisonError, NeuralDefense
from labpoison_core.arrays import Floats, Ints
from labpoison_core.contracts import Filtered, fit_defense
from labpoison_defenses.pagerank import pagerank

TELEPORT = 0.1


class PartitionVote(Defense):
    """A vote of models trained on disjoint parts of the labels, with a certificate.

    Attributes
    ----------
    base
        Any single defence. It keeps its untuned settings, and has no validation labels.
    partitions
        A flip reaches one of them, so at most about half this many flips can be certified.
    pseudo_labels, rounds
        How many nodes of each class propagation adds to a part (Gosch et al.'s ST-GPA), and how
        many rounds of self-training follow, each with as many more.
    epochs
        Of each fit of a neural base, unless the base sets its own.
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
        base = self.base.untuned()
        if isinstance(base, NeuralDefense) and base.epochs == type(base).epochs:
            base = replace(base, epochs=self.epochs)
        nodes, order = np.arange(view.graph.num_nodes), np.argsort(view.train_nodes)
        votes = np.zeros((len(nodes), view.num_classes), np.intp)
        # Each part has a stream of its own: a flip must not even shift another's random numbers.
        for index, own in enumerate(rng.spawn(min(self.partitions, len(order)))):
            rows = order[index :: self.partitions]
            part = replace(
                view, train_nodes=view.train_nodes[rows], train_labels=view.train_labels[rows]
            )
            scores = _spread(part, part.train_nodes, part.train_labels)
            for stage in range(1, self.rounds + 2):
                enlarged = _enlarged(part, scores, stage * self.pseudo_labels)
                [predicted] = fit_defense(base, enlarged, own).predictions(nodes)
                scores = _spread(part, nodes, predicted) * np.eye(view.num_classes)[predicted]
            votes[nodes, predicted] += 1
        return Votes(votes)


@dataclass(frozen=True)
class Votes:
    """Nodes x classes counts. A tie goes to the lower class."""

    counts: Ints

    def predict(self, nodes: Ints) -> Ints:
        return self.counts[nodes].argmax(1)

    def radius(self, nodes: Ints) -> Ints:
        """A flip moves at most one vote, which narrows the lead by at most two."""
        counts, winners = self.counts[nodes], self.predict(nodes)[:, None]
        classes = np.arange(counts.shape[1])
        rivals = np.where(classes == winners, 0, counts + (classes < winners))
        return (counts.max(1) - rivals.max(1)) // 2


def _spread(view: DefenderView, nodes: Ints, labels: Ints) -> Floats:
    """Return nodes x classes: the personalised PageRank of each class's share of `nodes`."""
    seeds = np.zeros((view.graph.num_nodes, view.num_classes))
    seeds[nodes, labels] = 1
    return pagerank(view.graph.propagation, seeds / np.maximum(seeds.sum(0), 1), TELEPORT)


def _enlarged(part: DefenderView, scores: Floats, count: int) -> DefenderView:
    """Add, for each class, the `count` other nodes where its score leads by most."""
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
