"""The actions of an agent (Dineen et al., Table II). It picks the graph; the nodes are random."""

from __future__ import annotations

from dataclasses import dataclass
from itertools import combinations
from typing import TYPE_CHECKING, Annotated, Literal, get_args

import msgspec
from numpy.random import Generator

from labpoison_core import Count
from labpoison_rl.edits import Edit, Pairs, pick_nodes

if TYPE_CHECKING:
    from labpoison_rl.sample import Sample

Action = Literal["subgraph", "node-delete", "node-add", "edge-delete", "edge-add"]
ACTIONS: tuple[Action, ...] = get_args(Action)
Density = Annotated[float, msgspec.Meta(ge=0, le=1)]


def random_pairs(nodes: list[int], density: float, rng: Generator) -> Pairs:
    """Return the edges of a G(n, p) graph on `nodes`."""
    pairs = list(combinations(nodes, 2))
    return tuple(pair for pair, u in zip(pairs, rng.random(len(pairs)), strict=True) if u < density)


@dataclass(frozen=True, kw_only=True)
class Editor:
    """Turns an action into an edit. If the action is impossible, the edit changes nothing.

    Attributes
    ----------
    nodes : int
        Number of nodes of the inserted G(n, p) subgraph.
    density : float
        Edge probability of the inserted subgraph.
    insertion : str
        ``overlay`` adds the subgraph's edges between existing nodes, and adds nodes only if the
        graph is too small. ``attach`` adds it as new nodes, joined to the graph by one edge.
    """

    nodes: Count = 10
    density: Density = 0.75
    insertion: Literal["overlay", "attach"] = "overlay"

    def edit(self, action: Action, graph: Sample, position: int, rng: Generator) -> Edit:
        """Draw an edit of `graph`, which has index `position` in the training set."""
        node = int(rng.integers(graph.size))
        if action == "node-delete":
            return Edit(graph=position, delete=node if graph.size > 1 else None)
        if action == "node-add":
            return Edit(graph=position, add=(node,))
        if action == "edge-delete":
            return Edit(graph=position, unlink=_random_pair(graph, rng, joined=True))
        if action == "edge-add":
            return Edit(graph=position, link=_random_pair(graph, rng, joined=False))
        if self.insertion == "overlay":
            nodes, add = pick_nodes(graph, self.nodes, rng)
            return Edit(graph=position, add=add, link=random_pairs(nodes, self.density, rng))
        add = tuple(rng.integers(graph.size, size=self.nodes).tolist())
        link = random_pairs(list(range(graph.size, graph.size + self.nodes)), self.density, rng)
        return Edit(graph=position, add=add, link=(*link, (node, graph.size)))


def _random_pair(graph: Sample, rng: Generator, *, joined: bool) -> Pairs:
    """Draw an edge or a non-edge uniformly, without listing them."""
    partners = graph.degree if joined else graph.size - 1 - graph.degree
    if not partners.any():
        return ()
    node = int(rng.choice(graph.size, p=partners / partners.sum()))
    eligible = graph.joined_to(node) == joined
    eligible[node] = False
    return ((node, int(rng.choice(eligible.nonzero()[0]))),)
