"""A graph with class labels on its nodes."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from labpoison_core.arrays import Arrays, Floats, Ints
from labpoison_core.data.checks import encode_edges, encode_features, encode_labels
from labpoison_core.data.dataset import ColumnRole, Dataset
from labpoison_core.data.graph import Graph
from labpoison_core.data.masks import TEST, encode_roles
from labpoison_core.data.spreadsheet import as_text
from labpoison_core.hashing.keys import digest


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
    annotators : shape (num_nodes,), or None
        Who gave each node's label, as text; empty if that is not known.
    times : shape (num_nodes,), or None
        When each label was given, as a number that grows with time; NaN if that is not known.
    notes, left_out, columns
        As for every `Dataset`.
    """

    task: ClassVar[str] = "node"
    name: str
    graph: Graph
    labels: Ints
    class_names: tuple[str, ...]
    node_ids: NDArray[Any]
    roles: Ints | None = None
    labeled: int | None = None
    annotators: NDArray[Any] | None = None
    times: Floats | None = None
    notes: tuple[str, ...] = ()
    left_out: tuple[str, ...] = ()
    columns: tuple[ColumnRole, ...] = ()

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
            A SciPy or NumPy matrix. An edge goes from its row to its column. A boolean matrix
            has no weights, so its repeated edges count once.
        labels : shape (num_nodes,)
            Names, or whole numbers. A negative number, NaN, None or "" means no label.
        features : shape (num_nodes, num_features)
            A SciPy or NumPy matrix, which is used as it is.
        class_names
            The names of the numbers in `labels`.
        split
            The training, validation and test nodes, each as indices, as a mask, as a mask for each
            split, or as None. Without training or without test nodes, the others take that role.
        directed, weighted
            Whether to keep the edges' directions, and their weights.

        Examples
        --------
        >>> data = NodeDataset.from_arrays("path", np.eye(3, k=1), ["a", "b", None])
        >>> data.labels.tolist(), data.graph.degree.tolist()
        ([0, 1, -1], [1, 2, 1])
        """
        edges, notes, zeros = encode_edges(name, adjacency, directed, weighted)
        size = edges.shape[0]
        labels = np.asarray(labels, object if isinstance(labels, list | tuple) else None)
        classes, names = encode_labels(name, labels, size, class_names)
        graph = Graph(edges, encode_features(name, features, size), features is not None, directed)
        dataset = cls(
            name=name,
            graph=graph,
            labels=classes,
            class_names=names,
            node_ids=np.arange(size),
            roles=None if split is None else encode_roles(name, split, size),
            notes=notes,
        )
        dataset = dataset.omitting(f"{zeros} edges of weight 0 are dropped") if zeros else dataset
        if dataset.roles is None and split and split[1] is not None:
            return dataset.omitting("its split has only validation nodes, so splits are drawn")
        if dataset.roles is not None and not dataset.own_splits:
            return dataset.omitting(
                "its split has no labelled test node, so only `poison` with knowledge predicted "
                "uses it, and all else draws splits"
            )
        return dataset

    @property
    def size(self) -> int:
        return self.graph.num_nodes

    @property
    def num_features(self) -> int:
        return self.graph.num_features

    @property
    def class_counts(self) -> dict[str, int]:
        counts = np.bincount(self.labels[self.labels >= 0], minlength=self.num_classes)
        return dict(zip(self.class_names, counts.tolist(), strict=True))

    @property
    def own_splits(self) -> int:
        if self.roles is None or not (self.roles[..., self.labels >= 0] == TEST).any():
            return 0
        return len(np.atleast_2d(self.roles))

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
            f"{graph.num_edges} edges",
            f"{graph.num_features if graph.has_features else 'no'} features",
            self.describe_classes(),
        ]
        if unlabeled := int((self.labels < 0).sum()):
            facts.append(f"{unlabeled} nodes without a label")
        if splits := self.own_splits:
            facts.append(f"its own splits ({splits})" if splits > 1 else "its own split")
        return f"{self.name}: " + "; ".join([", ".join(facts), *self.notes])

    def for_predicted_labels(self) -> NodeDataset:
        if self.roles is None or self.own_splits:
            return self
        is_test = (np.atleast_2d(self.roles) == TEST).all(axis=0)
        return replace(self, labels=np.where(is_test, 0, self.labels))

    def rows_by_id(self) -> dict[str, int]:
        """Return each node's row number by its id, also as `write_csv` writes that."""
        exact = {str(node): row for row, node in enumerate(self.node_ids.tolist())}
        return exact | {str(as_text(node)): row for node, row in exact.items()} | exact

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
            annotators=None if self.annotators is None else self.annotators[nodes],
            times=None if self.times is None else self.times[nodes],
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
