"""A graph without labels."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, TypeAlias

import numpy as np
from scipy import sparse

from labpoison_core.arrays import Floats, Ints

Sparse: TypeAlias = "sparse.csr_array[Any]"


@dataclass(frozen=True, eq=False)
class Graph:
    """Edges and features. It holds no label, so anyone may be handed it.

    Attributes
    ----------
    adjacency
        Nodes x nodes, without self-loops. Row i holds the weights of the edges into node i.
    features
        Nodes x features, float32. A graph without features has the identity.
    has_features
        False where the identity stands in.
    is_directed
        If False, `adjacency` is symmetric.
    """

    adjacency: Sparse
    features: Sparse
    has_features: bool = True
    is_directed: bool = False

    @property
    def num_nodes(self) -> int:
        return int(self.adjacency.shape[0])

    @property
    def num_features(self) -> int:
        return int(self.features.shape[1])

    @property
    def degree(self) -> Ints:
        return np.diff(self.adjacency.indptr).astype(np.intp)

    @property
    def strength(self) -> Floats:
        """The weight of the edges into each node, or 1 where there are none: a safe divisor."""
        totals = self.adjacency.sum(axis=1, dtype=np.float64)
        return np.where(totals > 0, totals, 1)

    @cached_property
    def propagation(self) -> Sparse:
        """The GCN's S = D^(-1/2) (A + I) D^(-1/2), in float64."""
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
