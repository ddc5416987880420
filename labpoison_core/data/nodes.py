"""A graph with class labels on its nodes."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from labpoison_core.arrays import Arrays, Ints
from labpoison_core.contracts import Dataset
from labpoison_core.data.graph import Graph, identity, undirected
from labpoison_core.errors import DataError
from labpoison_core.run.keys import digest

TRAIN, VALIDATION, TEST = 1, 2, 3


@dataclass(frozen=True, eq=False, kw_only=True)
class NodeDataset(Dataset):
    """A node classification task. `from_arrays` builds one from raw data.

    Attributes
    ----------
    labels
        Each node's index into `class_names`, or -1 where it has no label.
    node_ids
        What the user calls each node.
    roles
        The split that came with the data, if any: 1 train, 2 validation, 3 test, 0 none. Several
        splits take a row each. Without validation nodes, the defender draws folds.
    labeled
        How many nodes a drawn split labels, if not the usual number.
    notes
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
    ) -> NodeDataset:
        """Check raw data and make the graph simple and undirected.

        Parameters
        ----------
        adjacency, features
            SciPy or NumPy matrices with one row a node.
        labels
            One class a node: a name, or a whole number with negative for "no label".
        class_names
            The names of the numbers in `labels`.
        split
            Train, validation and test nodes, each as a mask or as indices.
        """
        edges = sparse.coo_array(adjacency)
        size = edges.shape[0]
        if edges.shape != (size, size):
            raise DataError(f"{name}: the adjacency matrix is {edges.shape}, not square.")
        if not (np.isfinite(edges.data) & (edges.data >= 0)).all():
            raise DataError(f"{name}: an edge has a negative or non-finite weight.")
        labels = np.asarray(labels, object if isinstance(labels, list | tuple) else None)
        classes, names = _encode_labels(name, labels, size, class_names)
        rows, columns = (end.astype(np.intp) for end in edges.nonzero())
        simple = undirected(rows, columns, size)
        loops = int((rows == columns).sum())
        notes = {
            "made undirected": simple.nnz > len(rows) - loops,
            f"{loops} self-loops dropped": loops > 0,
            "edge weights ignored": not np.isin(edges.data, (0, 1)).all(),
        }
        return cls(
            name=name,
            graph=Graph(simple, _check_features(name, features, size), features is not None),
            labels=classes,
            class_names=names,
            node_ids=np.arange(size),
            roles=None if split is None else _encode_roles(name, split, size),
            notes=tuple(note for note, applies in notes.items() if applies),
        )

    @property
    def size(self) -> int:
        return self.graph.num_nodes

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
                self.labels,
                self.num_classes,
                self.roles,
                self.labeled,
            ]
        )

    @property
    def outline(self) -> Arrays:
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
            f"{graph.adjacency.nnz // 2} edges",
            f"{graph.num_features if graph.has_features else 'no'} features",
            f"{self.num_classes} classes",
        ]
        if unlabeled := int((self.labels < 0).sum()):
            facts.append(f"{unlabeled} nodes without a label")
        if self.roles is not None:
            facts.append("its own split" + "s" * (self.roles.ndim > 1))
        return f"{self.name}: " + "; ".join([", ".join(facts), *self.notes])

    def subset(self, nodes: Ints, note: str) -> NodeDataset:
        """Keep `nodes`, under their own ids, and the classes that occur among them."""
        labels, names = _encode_labels(self.name, self.labels[nodes], len(nodes), self.class_names)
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
        from scipy.sparse.csgraph import connected_components

        count, component = connected_components(self.graph.adjacency, directed=False)
        if count == 1:
            return self
        nodes = np.flatnonzero(component == np.bincount(component).argmax())
        return self.subset(nodes, f"largest component of {self.graph.num_nodes} nodes")


def _encode_labels(
    name: str, labels: NDArray[Any], size: int, class_names: Sequence[str] | None
) -> tuple[Ints, tuple[str, ...]]:
    if labels.shape not in ((size,), (size, 1)):
        raise DataError(f"{name}: {size} nodes need one label each, not an array {labels.shape}.")
    labels = labels.ravel()
    if labels.dtype.kind == "O":  # As in a list or a pandas column with gaps.
        gaps = [label is None or str(label) in ("nan", "<NA>", "NaT") for label in labels]
        is_named = any(isinstance(label, str) for label in labels)
        labels = np.where(gaps, "" if is_named else -1, labels).astype(str if is_named else float)
    if labels.dtype.kind in "biuf":
        known = np.nan_to_num(labels.astype(float), nan=-1) >= 0
        if not np.isfinite(labels[known]).all() or (labels[known] % 1).any():
            raise DataError(f"{name}: the labels are not whole numbers. Bin them into classes.")
        values = labels[known].astype(np.intp)
    else:
        known = labels.astype(str) != ""
        values, class_names = labels[known].astype(str), None
    present, codes = np.unique(values, return_inverse=True)
    if len(present) < 2:
        raise DataError(f"{name}: the labels hold {len(present)} class; at least 2 are needed.")
    if class_names is not None and present[-1] >= len(class_names):
        raise DataError(f"{name}: label {present[-1]} has no entry among the class names.")
    classes = np.full(size, -1)
    classes[known] = codes
    return classes, tuple(str(c if class_names is None else class_names[c]) for c in present)


def _check_features(name: str, features: Any, size: int) -> Any:
    if features is None:
        return identity(size)
    matrix = sparse.csr_array(features, dtype=np.float32, copy=True)
    if matrix.ndim != 2 or matrix.shape[0] != size or not matrix.shape[1]:
        raise DataError(f"{name}: {size} nodes need a row of features each, not {matrix.shape}.")
    if len(bad := np.flatnonzero(~np.isfinite(matrix.data))):
        node = np.searchsorted(matrix.indptr, bad[0], side="right") - 1
        raise DataError(f"{name}: node {node} has a NaN or infinite feature. Fill it in.")
    matrix.sum_duplicates()
    matrix.eliminate_zeros()
    return matrix


def _encode_roles(name: str, split: Sequence[Any], size: int) -> Ints:
    roles = np.zeros(size, np.intp)
    for role, nodes in zip((TRAIN, VALIDATION, TEST), split, strict=True):
        if roles[nodes].any():
            raise DataError(f"{name}: the train, validation and test nodes overlap.")
        roles[nodes] = role
    return roles
