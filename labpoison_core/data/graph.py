"""A graph without labels."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import Any, TypeAlias

import numpy as np
from scipy import sparse

from labpoison_core.arrays import Ints

Sparse: TypeAlias = "sparse.csr_array[Any]"


@dataclass(frozen=True, eq=False)
class Graph:
    """Edges and features. It holds no label, so anyone may be handed it.

    Attributes
    ----------
    adjacency
        Symmetric, nodes x nodes, without self-loops.
    features
        Nodes x features, float32. A graph without features has the identity.
    has_features
        False where the identity stands in.
    """

    adjacency: Sparse
    features: Sparse
    has_features: bool = True

    @property
    def num_nodes(self) -> int:
        return int(self.adjacency.shape[0])

    @property
    def num_features(self) -> int:
        return int(self.features.shape[1])

    @property
    def degree(self) -> Ints:
        return np.diff(self.adjacency.indptr).astype(np.intp)

    @cached_property
    def propagation(self) -> Sparse:
        """The GCN's S = D^(-1/2) (A + I) D^(-1/2), in float64."""
        looped = self.adjacency + sparse.eye_array(self.num_nodes)
        scale = sparse.diags_array(looped.sum(axis=1) ** -0.5)
        return sparse.csr_array(scale @ looped @ scale)

    def subgraph(self, nodes: Ints) -> Graph:
        """Return the graph induced by `nodes`, numbered in their order."""
        features = self.features[nodes] if self.has_features else identity(len(nodes))
        return Graph(self.adjacency[nodes][:, nodes], features, self.has_features)


def identity(size: int) -> Sparse:
    return sparse.csr_array(sparse.eye_array(size, dtype=np.float32))


def undirected(rows: Ints, columns: Ints, num_nodes: int) -> Sparse:
    """Return the simple, unweighted, undirected adjacency matrix with these edges."""
    rows, columns = rows[rows != columns], columns[rows != columns]
    ends = (np.r_[rows, columns], np.r_[columns, rows])
    adjacency = sparse.csr_array(
        (np.ones(2 * len(rows), np.float32), ends), shape=(num_nodes, num_nodes)
    )
    adjacency.data[:] = 1
    return adjacency
