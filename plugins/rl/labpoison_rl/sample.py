"""One graph of a graph classification dataset."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from labpoison_core.arrays import Floats, Ints
from labpoison_rl.quotient import Adjacency, Quotient, compress

_SHIFT = 32


def encode(pairs: ArrayLike) -> Ints:
    """Turn node pairs into sorted, distinct codes, whatever their direction; drop self-loops."""
    ends = np.sort(np.asarray(pairs, np.int64).reshape(-1, 2), axis=1)
    return np.unique((ends[:, 0] << _SHIFT | ends[:, 1])[ends[:, 0] != ends[:, 1]])


def decode(codes: Ints) -> Ints:
    """Turn codes back into node pairs; shape (n_codes, 2)."""
    return np.stack([codes >> _SHIFT, codes & (1 << _SHIFT) - 1], axis=1)


@dataclass(frozen=True, eq=False)
class Sample:
    """An immutable, undirected graph without self-loops. Build one with `Sample.of`.

    The edges are stored as a clique plus the pairs that differ from it, so even a clique of
    2000 nodes is cheap to store, edit and sum over.

    Attributes
    ----------
    size : int
        Number of nodes.
    toggled : shape (n_pairs,)
        Sorted codes (see `encode`) of the edges outside the clique and the non-edges inside it.
    clique : int
        The first `clique` nodes are all connected, except for the pairs in `toggled`.
    features : shape (size, n_features), or None
        The node features. If None, the degree is the only feature.

    Examples
    --------
    >>> path = Sample.of(3, [(0, 1), (2, 1)])
    >>> path.degree.tolist()
    [1, 2, 1]
    >>> path.without_node(0).edges().tolist()
    [[0, 1]]
    """

    size: int
    toggled: Ints = field(default_factory=lambda: np.empty(0, np.int64))
    clique: int = 0
    features: Floats | None = None

    @classmethod
    def of(cls, size: int, edges: ArrayLike, features: Floats | None = None) -> Sample:
        """Build a graph from an edge list.

        Parameters
        ----------
        size
            Number of nodes.
        edges : shape (n_edges, 2)
            Node pairs. Direction, duplicates and self-loops are ignored.
        features : shape (size, n_features), optional
            The node features.
        """
        return cls(size, encode(edges), features=features)

    @cached_property
    def arcs(self) -> tuple[Ints, Ints, Ints]:
        """The toggled pairs in both directions: node, neighbour, and +1 (added) or -1 (removed)."""
        low, high = decode(self.toggled).T
        signs = np.where(high < self.clique, -1, 1)
        return np.concatenate([low, high]), np.concatenate([high, low]), np.tile(signs, 2)

    def neighbour_sum(self, values: NDArray[Any]) -> NDArray[Any]:
        """Sum `values`, of shape (size,), over the neighbours of each node."""
        nodes, neighbours, signs = self.arcs
        total = np.zeros_like(values)
        total[: self.clique] = values[: self.clique].sum() - values[: self.clique]
        np.add.at(total, nodes, values[neighbours] * signs.astype(values.dtype))
        return total

    @cached_property
    def degree(self) -> Ints:
        """The number of neighbours of each node; shape (size,)."""
        return self.neighbour_sum(np.ones(self.size, np.intp))

    @property
    def inputs(self) -> Floats:
        """A classifier's input, of shape (size, n_features): the features, or else degree + 1."""
        return self.degree[:, None] + 1.0 if self.features is None else self.features

    @cached_property
    def quotient(self) -> Quotient:
        """The compressed form that the built-in networks compute on."""
        adjacency = Adjacency(
            size=self.size,
            clique=self.clique,
            arcs=self.arcs,
            degree=self.degree,
            neighbour_sum=self.neighbour_sum,
        )
        return compress(adjacency, self.inputs, has_features=self.features is not None)

    def edges(self) -> Ints:
        """Return each edge once, with the smaller node first; shape (n_edges, 2)."""
        return decode(
            np.setxor1d(encode(np.transpose(np.triu_indices(self.clique, 1))), self.toggled)
        )

    def joined_to(self, node: int) -> NDArray[np.bool_]:
        """Return a mask of the neighbours of `node`; shape (size,)."""
        return self.neighbour_sum((np.arange(self.size) == node).astype(np.intp)) > 0

    def with_pairs(self, pairs: ArrayLike, *, joined: bool) -> Sample:
        """Return a copy in which `pairs` are added as edges if `joined`, and otherwise removed."""
        codes = encode(pairs)
        differs = (decode(codes)[:, 1] < self.clique) != joined
        return replace(self, toggled=np.union1d(np.setdiff1d(self.toggled, codes), codes[differs]))

    def with_nodes(self, like: tuple[int, ...]) -> Sample:
        """Return a copy with one new isolated node for each node in `like`, with its features."""
        features = None if self.features is None else self.features[[*range(self.size), *like]]
        return replace(self, size=self.size + len(like), features=features)

    def without_node(self, node: int) -> Sample:
        """Return a copy without `node`. The indices of later nodes decrease by one."""
        pairs = decode(self.toggled)
        pairs = pairs[(pairs != node).all(axis=1)]
        features = None if self.features is None else np.delete(self.features, node, axis=0)
        clique = self.clique - (node < self.clique)
        return Sample(self.size - 1, encode(pairs - (pairs > node)), clique, features)


def split_into_samples(
    graph_of: Ints, count: int, edges: Ints, features: Floats | None
) -> list[Sample]:
    """Return `count` graphs, given each node's graph and the `edges` between the nodes of all."""

    def groups(keys: Ints) -> list[Ints]:
        ends = np.bincount(keys, minlength=count).cumsum()
        return np.split(np.argsort(keys, kind="stable"), ends[:-1])

    local, samples = np.empty_like(graph_of), []
    for nodes, rows in zip(groups(graph_of), groups(graph_of[edges[:, 0]]), strict=True):
        local[nodes] = np.arange(len(nodes))
        own = None if features is None else features[nodes]
        samples.append(Sample.of(len(nodes), local[edges[rows]], own))
    return samples
