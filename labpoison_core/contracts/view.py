"""What the defender is given, and the part of it that the attacker is given too."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any

import numpy as np

from labpoison_core.arrays import Arrays, Ints

if TYPE_CHECKING:
    from labpoison_core.data.graph import Graph
    from labpoison_core.data.nodes import NodeDataset


def _no_nodes() -> Ints:
    return np.empty(0, np.intp)


@dataclass(frozen=True, kw_only=True)
class View:
    """The fields of both `AttackerView` and `DefenderView`."""

    graph: Graph
    num_classes: int
    train_nodes: Ints
    train_labels: Ints
    prepared: Arrays = field(default_factory=dict)
    prepared_by: tuple[str, ...] = ()
    device: str = "cpu"

    def __post_init__(self) -> None:
        # Copies, so that a method that changes them affects no other fit.
        for name, value in list(vars(self).items()):
            if isinstance(value, np.ndarray):
                object.__setattr__(self, name, value.copy())


@dataclass(frozen=True, kw_only=True)
class DefenderView(View):
    """The graph and one fold of labels, which may be poisoned. It holds no test label.

    Attributes
    ----------
    graph : Graph
        The edges and features of all the nodes. Do not change it in place.
    num_classes : int
        Labels are class indices below this. A class may have no label in the fold.
    train_nodes, train_labels : shape (n_train,)
        The nodes to train on, in ascending order, and their labels.
    validation_nodes, validation_labels : shape (n_validation,)
        The nodes for early stopping and tuning. They are empty for a defence that sets
        ``validates = False``, and in `Filter.relabel`.
    trusted : shape (n_trusted,)
        The nodes whose labels are known to be right; usually none.
    prepared : dict of arrays
        What the defence's ``prepare`` returned for this graph; see `Prepares`.
    prepared_by : tuple of str
        The classes whose ``prepare`` has run.
    device : str
        The torch device to compute on.
    """

    trusted: Ints = field(default_factory=_no_nodes)
    validation_nodes: Ints = field(default_factory=_no_nodes)
    validation_labels: Ints = field(default_factory=_no_nodes)

    @classmethod
    def of_all_labels(cls, dataset: NodeDataset, **others: Any) -> DefenderView:
        """Return a view that trains on every label of `dataset`. `others` are further fields."""
        nodes = np.flatnonzero(dataset.labels >= 0)
        return cls(
            graph=dataset.graph,
            num_classes=dataset.num_classes,
            train_nodes=nodes,
            train_labels=dataset.labels[nodes],
            **others,
        )

    def holding_out(self, rows: Ints) -> DefenderView:
        """Return a view that validates on some of the training labels, and trains on the rest.

        Parameters
        ----------
        rows : shape (n_validation,)
            Positions in `train_nodes`.
        """
        return replace(
            self,
            train_nodes=np.delete(self.train_nodes, rows),
            train_labels=np.delete(self.train_labels, rows),
            validation_nodes=self.train_nodes[rows],
            validation_labels=self.train_labels[rows],
        )

    def holding_out_nodes(self, nodes: Ints) -> DefenderView:
        """Do as `holding_out`, given the `nodes` themselves rather than their positions."""
        return self.holding_out(np.flatnonzero(np.isin(self.train_nodes, nodes)))

    def pooled(self) -> DefenderView:
        """Return a view that trains on this one's training and validation labels together."""
        nodes = np.r_[self.train_nodes, self.validation_nodes]
        labels, order = np.r_[self.train_labels, self.validation_labels], np.argsort(nodes)
        whole = replace(self, train_nodes=nodes[order], train_labels=labels[order])
        return whole.holding_out(_no_nodes())
