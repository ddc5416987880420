"""What the defender is given, and the part of it that the attacker is given too."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any

import numpy as np

from labpoison_core.arrays import Arrays, Ints
from labpoison_core.contracts.metrics import Metric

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
    metric: Metric = Metric()
    device: str = "cpu"

    def __post_init__(self) -> None:
        # Copies, so that a method that changes them affects no other fit.
        for name, value in list(vars(self).items()):
            if isinstance(value, np.ndarray):
                object.__setattr__(self, name, value.copy())

    def to_pyg(self) -> Any:
        """Return the view as a PyG ``Data`` on its device.

        ``y`` is -1 where the view has no label. Each set of nodes with labels has a mask:
        ``train_mask``, and ``val_mask`` for the defender or ``test_mask`` for the attacker.
        ``x`` is dense, but a graph without features gets a sparse identity matrix.
        """
        import torch
        from torch_geometric.data import Data

        graph = self.graph
        if graph.has_features:
            x = torch.from_numpy(graph.features.toarray())
        else:
            diagonal = torch.arange(graph.num_nodes).expand(2, -1)
            x = torch.sparse_coo_tensor(
                diagonal, torch.ones(graph.num_nodes), check_invariants=True
            )
        edges = graph.adjacency.tocoo()
        data = Data(
            x=x,
            edge_index=torch.tensor(np.stack([edges.col, edges.row]), dtype=torch.long),
            edge_weight=torch.tensor(edges.data),
            y=torch.full((graph.num_nodes,), -1),
        )
        for mask, part in (("train", "train"), ("val", "validation"), ("test", "test")):
            if (nodes := getattr(self, f"{part}_nodes", None)) is not None:
                data.y[nodes] = torch.tensor(getattr(self, f"{part}_labels"), dtype=torch.long)
                data[f"{mask}_mask"] = torch.tensor(np.isin(np.arange(graph.num_nodes), nodes))
        return data.to(self.device)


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
    metric : Metric
        What the defence will be judged by.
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
