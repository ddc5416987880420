"""One graph of a graph classification dataset."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from labpoison_core.arrays import Floats, Ints

if TYPE_CHECKING:
    from labpoison_rl.quotient import Quotient

_SHIFT = 32


def encode(pairs: ArrayLike) -> Ints:
    """Turn node pairs into sorted, distinct codes, whatever their direction; drop self-loops."""
    ends = np.sort(np.asarray(pairs, np.int64).reshape(-1, 2), axis=1)
    return np.unique((ends[:, 0] << _SHIFT | ends[:, 1])[ends[:, 0] != ends[:, 1]])


def decode(codes: Ints) -> Ints:
    return np.stack([codes >> _SHIFT, codes & (1 << _SHIFT) - 1], axis=1)


@dataclass(frozen=True, eq=False)
class Sample:
    """An immutable, simple, undirected graph.

    The first `clique` nodes are all joined, and `toggled` holds the codes of the pairs that
    differ from that. A clique of 2000 nodes thus costs nothing to hold, to edit or to sum over.

    Attributes
    ----------
    features
        One row a node, or None where the degree is the only feature.
    """

    size: int
    toggled: Ints = field(default_factory=lambda: np.empty(0, np.int64))
    clique: int = 0
    features: Floats | None = None

    @classmethod
    def of(cls, size: int, edges: ArrayLike, features: Floats | None = None) -> Sample:
        return cls(size, encode(edges), features=features)

    @cached_property
    def arcs(self) -> tuple[Ints, Ints, Ints]:
        """The toggled pairs in both directions: node, neighbour, and +1 (added) or -1 (removed)."""
        low, high = decode(self.toggled).T
        signs = np.where(high < self.clique, -1, 1)
        return np.concatenate([low, high]), np.concatenate([high, low]), np.tile(signs, 2)

    def neighbour_sum(self, values: NDArray[Any]) -> NDArray[Any]:
        """Return A @ values, for one number a node."""
        nodes, neighbours, signs = self.arcs
        total = np.zeros_like(values)
        total[: self.clique] = values[: self.clique].sum() - values[: self.clique]
        np.add.at(total, nodes, values[neighbours] * signs.astype(values.dtype))
        return total

    @cached_property
    def degree(self) -> Ints:
        return self.neighbour_sum(np.ones(self.size, np.intp))

    @property
    def inputs(self) -> Floats:
        """What a classifier sees: the features, or else the degree with a self-loop."""
        return self.degree[:, None] + 1.0 if self.features is None else self.features

    @cached_property
    def quotient(self) -> Quotient:
        from labpoison_rl.quotient import compress

        return compress(self)

    def edges(self) -> Ints:
        """List every edge once."""
        return decode(
            np.setxor1d(encode(np.transpose(np.triu_indices(self.clique, 1))), self.toggled)
        )

    def joined_to(self, node: int) -> NDArray[np.bool_]:
        return self.neighbour_sum((np.arange(self.size) == node).astype(np.intp)) > 0

    def with_pairs(self, pairs: ArrayLike, *, joined: bool) -> Sample:
        """Return the graph in which every one of `pairs` is an edge, or none is."""
        codes = encode(pairs)
        differs = (decode(codes)[:, 1] < self.clique) != joined
        return replace(self, toggled=np.union1d(np.setdiff1d(self.toggled, codes), codes[differs]))

    def with_nodes(self, like: tuple[int, ...]) -> Sample:
        """Append an isolated node for each of `like`, with that node's features."""
        features = None if self.features is None else self.features[[*range(self.size), *like]]
        return replace(self, size=self.size + len(like), features=features)

    def without_node(self, node: int) -> Sample:
        pairs = decode(self.toggled)
        pairs = pairs[(pairs != node).all(axis=1)]
        features = None if self.features is None else np.delete(self.features, node, axis=0)
        clique = self.clique - (node < self.clique)
        return Sample(self.size - 1, encode(pairs - (pairs > node)), clique, features)
