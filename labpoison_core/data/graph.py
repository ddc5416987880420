"""A graph without labels."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse

from labpoison_core.arrays import Floats, Ints

type Sparse = sparse.csr_array[Any]
"""A SciPy sparse matrix in CSR form."""


@dataclass(frozen=True, eq=False)
class Graph:
    """The edges and features of a graph. It holds no labels, so every method may see it.

    Attributes
    ----------
    adjacency : scipy.sparse.csr_array, shape (num_nodes, num_nodes)
        Row i holds the weights of the edges into node i, in float32. There are no self-loops.
    features : scipy.sparse.csr_array, shape (num_nodes, num_features)
        In float32. Call ``.toarray()`` for a dense copy.
    has_features : bool
        False if the data has none; `features` is then the identity matrix.
    is_directed : bool
        If False, `adjacency` is symmetric.
    """

    adjacency: Sparse
    features: Sparse
    has_features: bool = True
    is_directed: bool = False

    @property
    def num_nodes(self) -> int:
        """The number of nodes."""
        return int(self.adjacency.shape[0])

    @property
    def num_edges(self) -> int:
        """The number of edges. An undirected edge counts once."""
        return self.adjacency.nnz // (1 if self.is_directed else 2)

    @property
    def num_features(self) -> int:
        """The number of features per node."""
        return int(self.features.shape[1])

    @property
    def degree(self) -> Ints:
        """The number of edges into each node; shape (num_nodes,)."""
        return np.diff(self.adjacency.indptr).astype(np.intp)

    @property
    def strength(self) -> Floats:
        """The total weight of each node's incoming edges, or 1 for none; shape (num_nodes,)."""
        totals = self.adjacency.sum(axis=1, dtype=np.float64)
        return np.where(totals > 0, totals, 1)

    @cached_property
    def propagation(self) -> Sparse:
        """The GCN's normalised adjacency matrix D^(-1/2) (A + I) D^(-1/2); sparse, in float64."""
        looped = self.adjacency + sparse.eye_array(self.num_nodes)
        scale = sparse.diags_array(looped.sum(axis=1) ** -0.5)
        return sparse.csr_array(scale @ looped @ scale)

    def __getstate__(self) -> dict[str, Any]:
        """Leave the cached `propagation` out of copies, whose edges may be edited."""
        return {key: value for key, value in vars(self).items() if key != "propagation"}

    def subgraph(self, nodes: Ints) -> Graph:
        """Return the graph induced by `nodes`, numbered in their order."""
        features = self.features[nodes] if self.has_features else identity(len(nodes))
        return replace(self, adjacency=self.adjacency[nodes][:, nodes], features=features)


def identity(size: int) -> Sparse:
    return sparse.csr_array(sparse.eye_array(size, dtype=np.float32))


def simple_graph(
    sources: Any, targets: Any, size: int, weights: Any = None, directed: bool = False
) -> Sparse:
    """Return the adjacency matrix of some edges, none of them a self-loop.

    The weights of a repeated edge add up, and an undirected edge takes the larger of its two
    directions'. They are then scaled to mean 1, so that their unit does not matter.
    """
    values = np.ones(len(sources), bool) if weights is None else weights / weights.max()
    matrix = sparse.csr_array((values, (targets, sources)), shape=(size, size))
    if not directed:
        matrix = sparse.csr_array(matrix.maximum(matrix.T))
    return (matrix if weights is None else matrix / matrix.data.mean()).astype(np.float32)
