"""A graph with class labels on its nodes."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from labpoison_core.arrays import Arrays, Ints
from labpoison_core.data.checks import encode_edges, encode_features, encode_labels
from labpoison_core.data.dataset import Dataset
from labpoison_core.data.graph import Graph
from labpoison_core.errors import DataError
from labpoison_core.hashing.keys import digest

TRAIN = 1
"""The role of a training node in `NodeDataset.roles`."""

VALIDATION = 2
"""The role of a validation node."""

TEST = 3
"""The role of a test node."""

TRUSTED = 4
"""The role of a training node whose label cannot be poisoned."""


@dataclass(frozen=True, eq=False, kw_only=True)
class NodeDataset(Dataset):
    """A graph with class labels on its nodes. `load_dataset` and `from_arrays` build one.

    Attributes
    ----------
    name : str
        What rows of results call it.
    graph : Graph
        The edges and features.
    labels : shape (num_nodes,)
        Each node's index into `class_names`, or -1 if it has no label.
    class_names : tuple of str
        The name of each class.
    node_ids : shape (num_nodes,)
        What the user calls each node.
    roles : shape (num_nodes,) or (n_splits, num_nodes), or None
        The data's own split: `TRAIN`, `VALIDATION`, `TEST`, `TRUSTED` (a training node that
        cannot be poisoned) or 0 for each node. Without validation nodes, the defender draws folds.
    labeled : int or None
        How many nodes a drawn split labels, if not the usual number.
    notes : tuple of str
        What was changed on reading.
    """

    task: ClassVar[str] = "node"
    name: str
    graph: Graph
    labels: Ints
    class_names: tuple[str, ...]
    node_ids: NDArray[Any]
    roles: Ints | None = None
    labeled: int | None = None
    notes: tuple[str, ...] = ()

    @classmethod
    def from_arrays(
        cls,
        name: str,
        adjacency: Any,
        labels: Any,
        *,
        features: Any = None,
        class_names: Sequence[str] | None = None,
        split: Sequence[Any] | None = None,
        directed: bool = False,
        weighted: bool = True,
    ) -> NodeDataset:
        """Check raw arrays, and build a dataset from them.

        Self-loops are dropped. The weights of a repeated edge add up, an undirected edge takes the
        larger weight of its two directions, and weights are scaled to mean 1.

        Parameters
        ----------
        name
            What results and error messages call it.
        adjacency : shape (num_nodes, num_nodes)
            A SciPy or NumPy matrix. An edge goes from its row to its column.
        labels : shape (num_nodes,)
            Names, or whole numbers. A negative number, NaN, None or "" means no label.
        features : shape (num_nodes, num_features)
            A SciPy or NumPy matrix, which is used as it is.
        class_names
            The names of the numbers in `labels`.
        split
            The training, validation and test nodes, each as a mask or as indices.
        directed, weighted
            Whether to keep the edges' directions, and their weights.

        Examples
        --------
        >>> data = NodeDataset.from_arrays("path", np.eye(3, k=1), ["a", "b", None])
        >>> data.labels.tolist(), data.graph.degree.tolist()
        ([0, 1, -1], [1, 2, 1])
        """
        edges, notes = encode_edges(name, adjacency, directed, weighted)
        size = edges.shape[0]
        labels = np.asarray(labels, object if isinstance(labels, list | tuple) else None)
        classes, names = encode_labels(name, labels, size, class_names)
        graph = Graph(edges, encode_features(name, features, size), features is not None, directed)
        return cls(
            name=name,
            graph=graph,
            labels=classes,
            class_names=names,
            node_ids=np.arange(size),
            roles=None if split is None else encode_roles(name, split, size),
            notes=notes,
        )

    @property
    def size(self) -> int:
        return self.graph.num_nodes

    @property
    def num_features(self) -> int:
        return self.graph.num_features

    @cached_property
    def fingerprint(self) -> str:
        parts = [
            [matrix.shape, matrix.indptr, matrix.indices, matrix.data]
            for matrix in (self.graph.adjacency, self.graph.features)
        ]
        return digest(
            [
                parts,
                self.graph.has_features,
                self.graph.is_directed,
                self.labels,
                self.num_classes,
                self.roles,
                self.labeled,
            ]
        )

    def shared_arrays(self) -> list[NDArray[Any]]:
        matrices = self.graph.adjacency, self.graph.features, self.graph.propagation
        return [x for m in matrices for x in (np.array(m.shape), m.indptr, m.indices, m.data)]

    def stored_arrays(self) -> Arrays:
        ids = self.node_ids
        return {
            "labels": self.labels,
            "class_names": np.array(self.class_names),
            "node_ids": ids.astype(str) if ids.dtype.hasobject else ids,
            "adj_indptr": self.graph.adjacency.indptr,
            "adj_indices": self.graph.adjacency.indices,
        }

    def describe(self) -> str:
        graph = self.graph
        facts = [
            f"{graph.num_nodes} nodes",
            f"{graph.adjacency.nnz // (1 if graph.is_directed else 2)} edges",
            f"{graph.num_features if graph.has_features else 'no'} features",
            f"{self.num_classes} classes",
        ]
        if unlabeled := int((self.labels < 0).sum()):
            facts.append(f"{unlabeled} nodes without a label")
        if self.roles is not None:
            facts.append("its own splits" if self.roles.ndim > 1 else "its own split")
        return f"{self.name}: " + "; ".join([", ".join(facts), *self.notes])

    def annotated(self, *notes: str) -> NodeDataset:
        """Return a copy with further `notes`."""
        return replace(self, notes=(*self.notes, *notes))

    def subset(self, nodes: Ints, note: str) -> NodeDataset:
        """Return the part induced by `nodes`, which keep their ids, with a further `note`."""
        labels, names = encode_labels(self.name, self.labels[nodes], len(nodes), self.class_names)
        return replace(
            self,
            graph=self.graph.subgraph(nodes),
            labels=labels,
            class_names=names,
            node_ids=self.node_ids[nodes],
            roles=None if self.roles is None else self.roles[..., nodes],
            notes=(*self.notes, note),
        )

    def largest_component(self) -> NodeDataset:
        """Return the largest connected component; its nodes keep their ids."""
        from scipy.sparse.csgraph import connected_components

        count, component = connected_components(self.graph.adjacency, directed=False)
        if count == 1:
            return self
        nodes = np.flatnonzero(component == np.bincount(component).argmax())
        return self.subset(nodes, f"largest component of {self.graph.num_nodes} nodes")


def encode_roles(name: str, split: Sequence[Any], size: int) -> Ints:
    """Return each node's role, given the training, validation and test nodes."""
    roles = np.zeros(size, np.intp)
    for role, nodes in zip((TRAIN, VALIDATION, TEST), split, strict=True):
        if roles[nodes].any():
            raise DataError(f"{name}: the train, validation and test nodes overlap.")
        roles[nodes] = role
    return roles
