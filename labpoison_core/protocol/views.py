"""What the attacker and the defender are handed, and nothing more."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING

import numpy as np

from labpoison_core.arrays import Arrays, Ints
from labpoison_core.protocol.flips import Flips
from labpoison_core.protocol.folds import draw_half

if TYPE_CHECKING:
    from labpoison_core.contracts import Defense, Knowledge
    from labpoison_core.data.graph import Graph


def _no_nodes() -> Ints:
    return np.empty(0, np.intp)


@dataclass(frozen=True, kw_only=True)
class _View:
    graph: Graph
    num_classes: int
    train_nodes: Ints
    train_labels: Ints
    prepared: Arrays = field(default_factory=dict)
    device: str = "cpu"

    def __post_init__(self) -> None:
        # Copies: whoever gets the view can change nothing that another job will see.
        for name, value in list(vars(self).items()):
            if isinstance(value, np.ndarray):
                object.__setattr__(self, name, value.copy())


@dataclass(frozen=True, kw_only=True)
class DefenderView(_View):
    """One fold of possibly poisoned labels. No other label can be reached from it.

    Attributes
    ----------
    prepared
        What the defence's `prepare` returned for this graph.
    trusted
        Nodes whose labels are known to be right. Usually none.
    """

    trusted: Ints = field(default_factory=_no_nodes)
    validation_nodes: Ints = field(default_factory=_no_nodes)
    validation_labels: Ints = field(default_factory=_no_nodes)

    def holding_out(self, rows: Ints) -> DefenderView:
        """Return a view that validates on these positions of the training labels instead."""
        return replace(
            self,
            train_nodes=np.delete(self.train_nodes, rows),
            train_labels=np.delete(self.train_labels, rows),
            validation_nodes=self.train_nodes[rows],
            validation_labels=self.train_labels[rows],
        )

    def holding_out_nodes(self, nodes: Ints) -> DefenderView:
        return self.holding_out(np.flatnonzero(np.isin(self.train_nodes, nodes)))

    def pooled(self) -> DefenderView:
        """Return a view with all of this one's labels for training, in the order of the nodes."""
        nodes = np.r_[self.train_nodes, self.validation_nodes]
        labels, order = np.r_[self.train_labels, self.validation_labels], np.argsort(nodes)
        whole = replace(self, train_nodes=nodes[order], train_labels=labels[order])
        return whole.holding_out(_no_nodes())


@dataclass(frozen=True, kw_only=True)
class AttackerView(_View):
    """What the threat model grants the attacker.

    Attributes
    ----------
    graph
        Under ``no-graph``, a nearest-neighbour graph of the features.
    train_nodes, train_labels
        The labels that may be flipped. The defender will use them to train and to validate.
    test_nodes, test_labels
        The nodes that accuracy is measured on. Under ``predicted`` their labels are a clean
        model's predictions.
    victim, prepared
        For an adaptive attack, the untrained defence and what its `prepare` returned.
    """

    test_nodes: Ints
    test_labels: Ints
    knowledge: Knowledge = "full"
    victim: Defense | None = None

    @property
    def degree(self) -> Ints:
        return self.graph.degree

    @property
    def classes_by_size(self) -> Ints:
        """The classes, largest first among all the labels in view; ties go to the lower index."""
        labels = np.r_[self.train_labels, self.test_labels]
        return np.argsort(-np.bincount(labels, minlength=self.num_classes), kind="stable")

    def flips_to(self, labels: Ints) -> Flips:
        """Return the flips that turn `train_labels` into `labels`."""
        changed = labels != self.train_labels
        return Flips(self.train_nodes[changed], labels[changed])

    def for_training(self) -> DefenderView:
        """Return a view for the attacker's own models, with all its labels for training."""
        return DefenderView(
            graph=self.graph,
            num_classes=self.num_classes,
            train_nodes=self.train_nodes,
            train_labels=self.train_labels,
            prepared=self.prepared,
            device=self.device,
        )

    def trial_accuracy(self, defense: Defense, labels: Ints, rng: np.random.Generator) -> float:
        """Fit `defense` once, untuned, on a fold of `labels`, and score it on the test nodes."""
        fold = replace(self.for_training(), train_labels=labels)
        if defense.validates:
            fold = fold.holding_out(draw_half(labels, rng))
        predicted = defense.fit_copy(fold, rng).predict(self.test_nodes.copy())
        return float((predicted == self.test_labels).mean())
