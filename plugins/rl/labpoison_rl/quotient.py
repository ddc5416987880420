"""Compress a graph without changing the output of two rounds of message passing.

After a round, all nodes of one colour (in Weisfeiler-Leman colour refinement) have the same
embedding, so a layer needs only one row per colour. A graph with millions of edges can shrink to
a few rows.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from labpoison_core.arrays import Floats, Ints

SUM, NORMALIZED = 0, 1  # Message weights: the neighbour count, or that count with GCN scaling.


@dataclass(frozen=True)
class Quotient:
    """A graph with one row for each colour.

    Attributes
    ----------
    gathered
        The first round, which has no parameter: colours x (SUM, NORMALIZED) x features.
    entries, weights
        The second round: each message's row and column, and its two weights.
    shares
        Each final colour's share of the nodes, for pooling.
    sizes
        The numbers of final colours, of colours in `gathered`, and of entries.
    """

    gathered: Floats
    entries: Ints
    weights: Floats
    shares: Floats
    sizes: tuple[int, int, int]

    @property
    def key(self) -> tuple[bytes, ...]:
        """Equal only for graphs that no classifier can tell apart."""
        return tuple(a.tobytes() for a in (self.gathered, self.entries, self.weights, self.shares))


@dataclass(frozen=True, kw_only=True)
class Adjacency:
    """The edges of a graph. Each field is the attribute of `Sample` with the same name."""

    size: int
    clique: int
    arcs: tuple[Ints, Ints, Ints]
    degree: Ints
    neighbour_sum: Callable[[NDArray[Any]], NDArray[Any]]


def compress(graph: Adjacency, inputs: Floats, *, has_features: bool) -> Quotient:
    """Compress a graph whose node `inputs` are its features or, without any, its degrees."""
    degree = graph.degree + 1
    keys = np.column_stack([degree, inputs]) if has_features else degree
    axis = 0 if has_features else None  # Comparing whole rows is slow.
    _, first, colours = np.unique(keys, axis=axis, return_index=True, return_inverse=True)
    inputs = inputs[first].astype(np.float32)
    first, colours, entries, weights = _refine(graph, first, colours)
    gathered = np.zeros((len(first), 2, inputs.shape[1]), np.float32)
    np.add.at(gathered, entries[:, 0], weights[:, :, None] * inputs[entries[:, 1], None])
    first, colours, entries, weights = _refine(graph, first, colours)
    shares = (np.bincount(colours) / graph.size).astype(np.float32)
    return Quotient(gathered, entries, weights, shares, (len(first), len(gathered), len(entries)))


def _refine(graph: Adjacency, first: Ints, colours: Ints) -> tuple[Ints, Ints, Ints, Floats]:
    """Refine the colours once. `first` holds one node per colour, `colours` each node's colour.

    Return the new `first` and `colours`, and the indices and weights of the messages.
    """
    # A sum of 64-bit hashes stands for the multiset of the neighbours' colours.
    signature = graph.neighbour_sum(_hash(2 * colours)) + _hash(2 * colours + 1)
    _, next_first, next_colours = np.unique(signature, return_index=True, return_inverse=True)
    rows, columns, counts = _neighbour_counts(graph, next_first, colours)
    scale = np.sqrt((graph.degree[next_first[rows]] + 1) * (graph.degree[first[columns]] + 1))
    weights = np.column_stack([counts, counts / scale]).astype(np.float32)
    return next_first, next_colours, np.column_stack([rows, columns]), weights


def _neighbour_counts(graph: Adjacency, chosen: Ints, colours: Ints) -> tuple[Ints, Ints, Floats]:
    """Count each colour among the neighbours of each of the `chosen` nodes, itself included."""
    nodes, neighbours, signs = graph.arcs
    row_of = np.full(graph.size, -1)
    row_of[chosen] = np.arange(len(chosen))
    arcs = row_of[nodes] >= 0
    inside, outside = np.flatnonzero(chosen < graph.clique), np.flatnonzero(chosen >= graph.clique)
    present, amounts = np.unique(colours[: graph.clique], return_counts=True)
    rows = np.concatenate([row_of[nodes[arcs]], outside, inside.repeat(len(present))])
    columns = np.concatenate(
        [colours[neighbours[arcs]], colours[chosen[outside]], np.tile(present, len(inside))]
    )
    counts = np.concatenate([signs[arcs], np.ones_like(outside), np.tile(amounts, len(inside))])
    codes, entry = np.unique(rows * graph.size + columns, return_inverse=True)
    return codes // graph.size, codes % graph.size, np.bincount(entry, counts)


def _hash(values: Ints) -> NDArray[Any]:
    """SplitMix64."""
    mixed = (values.astype(np.uint64) + 1) * 0x9E3779B97F4A7C15
    mixed = (mixed ^ mixed >> 30) * 0xBF58476D1CE4E5B9
    mixed = (mixed ^ mixed >> 27) * 0x94D049BB133111EB
    return mixed ^ mixed >> 31
