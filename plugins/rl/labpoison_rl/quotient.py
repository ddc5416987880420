"""Replace a graph, exactly, by what two rounds of message passing can tell apart.

After a round, nodes of one colour (in the sense of colour refinement) have one embedding, so a
layer needs one row a colour. A graph of millions of edges shrinks to a handful of rows.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from labpoison_core import Floats, Ints
from labpoison_rl.sample import Sample

ROUNDS = 2


@dataclass(frozen=True)
class Step:
    """A sparse map from one level's rows to the next level's `size` rows.

    Attributes
    ----------
    entries
        One (row, column) for each entry.
    weights
        For each entry, how many nodes it stands for, and that count normalised: as by a GCN in
        a round of message passing (self-loops included), and by the graph's size in the pooling.
    """

    entries: Ints
    weights: Floats
    size: int


@dataclass(frozen=True)
class Quotient:
    """The input of each first colour, a `Step` for each round, and a last one that pools."""

    inputs: Floats
    steps: list[Step]


def compress(graph: Sample) -> Quotient:
    degree = graph.degree + 1
    keys = degree if graph.features is None else np.column_stack([degree, graph.features])
    _, first, colours = np.unique(keys, axis=0, return_index=True, return_inverse=True)
    inputs, steps = graph.inputs[first].astype(np.float32), []
    for _ in range(ROUNDS):
        # A sum of 64-bit hashes stands for the multiset of the neighbours' colours.
        signature = graph.neighbour_sum(_hash(2 * colours)) + _hash(2 * colours + 1)
        _, next_first, next_colours = np.unique(signature, return_index=True, return_inverse=True)
        rows, columns, counts = _neighbour_counts(graph, next_first, colours)
        scale = np.sqrt(degree[next_first[rows]] * degree[first[columns]])
        steps.append(_step(rows, columns, counts, scale, len(next_first)))
        first, colours = next_first, next_colours
    counts = np.bincount(colours)
    steps.append(_step(np.zeros_like(counts), np.arange(len(counts)), counts, graph.size, 1))
    return Quotient(inputs, steps)


def _neighbour_counts(graph: Sample, chosen: Ints, colours: Ints) -> tuple[Ints, Ints, Ints]:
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


def _step(rows: Ints, columns: Ints, counts: Ints, scale: Floats | int, size: int) -> Step:
    weights = np.column_stack([counts, counts / scale]).astype(np.float32)
    return Step(np.column_stack([rows, columns]), weights, size)


def _hash(values: Ints) -> NDArray[Any]:
    """SplitMix64."""
    mixed = (values.astype(np.uint64) + 1) * 0x9E3779B97F4A7C15
    mixed = (mixed ^ mixed >> 30) * 0xBF58476D1CE4E5B9
    mixed = (mixed ^ mixed >> 27) * 0x94D049BB133111EB
    return mixed ^ mixed >> 31
