"""A poison of training graphs, and the rules that every one must obey."""

from __future__ import annotations

import math
from dataclasses import dataclass, field
from itertools import chain, combinations
from typing import TYPE_CHECKING, Any

from numpy.random import Generator

from labpoison_core import PoisonError

if TYPE_CHECKING:
    from labpoison_rl.data import GraphSet
    from labpoison_rl.sample import Sample

Pairs = tuple[tuple[int, int], ...]


@dataclass(frozen=True, kw_only=True)
class Edit:
    """One flip: a small change to the training graph at position `graph`, made in this order.

    Attributes
    ----------
    add
        New nodes, numbered after the others, each given as the node whose features it copies.
    unlink, link
        Pairs that are not, and that are, edges afterwards.
    delete
        A node to remove; later nodes move down by one.
    label
        A new class for the graph.
    """

    graph: int
    add: tuple[int, ...] = ()
    unlink: Pairs = ()
    link: Pairs = ()
    delete: int | None = None
    label: int | None = None

    def applied_to(self, graph: Sample) -> Sample:
        if self.add:
            graph = graph.with_nodes(self.add)
        if self.unlink:
            graph = graph.with_pairs(self.unlink, joined=False)
        if self.link:
            graph = graph.with_pairs(self.link, joined=True)
        return graph if self.delete is None else graph.without_node(self.delete)

    def touched(self, graph: Sample) -> set[int]:
        """Return the nodes that it adds, deletes, links or unlinks."""
        added = range(graph.size, graph.size + len(self.add))
        deleted = () if self.delete is None else (self.delete,)
        return set(chain(added, deleted, *self.link, *self.unlink))


def pick_nodes(graph: Sample, count: int, rng: Generator) -> tuple[list[int], tuple[int, ...]]:
    """Return `count` random nodes, and the `Edit.add` that a graph too small for them needs."""
    missing = max(0, count - graph.size)
    nodes = rng.choice(graph.size + missing, count, replace=False).tolist()
    return nodes, tuple(rng.integers(graph.size, size=missing).tolist())


@dataclass(frozen=True)
class Trigger:
    """A backdoor: a subgraph on `size` nodes that is to make any graph look like class `target`."""

    size: int
    edges: Pairs
    target: int

    def planting(self, graph: Sample, position: int, rng: Generator) -> Edit:
        """Return the edit that rewires random nodes as the trigger, and gives the target class."""
        nodes, add = pick_nodes(graph, self.size, rng)
        link = tuple((nodes[i], nodes[j]) for i, j in self.edges)
        unlink = tuple(combinations(nodes, 2))
        return Edit(graph=position, add=add, unlink=unlink, link=link, label=self.target)


@dataclass(frozen=True)
class GraphPoison:
    """Edits in order, and a trigger for test time.

    Attributes
    ----------
    metrics, analyses
        Shares for the result table, and JSON values for the run folder.
    """

    edits: tuple[Edit, ...] = ()
    trigger: Trigger | None = None
    metrics: dict[str, float] = field(default_factory=dict)
    analyses: dict[str, Any] = field(default_factory=dict)

    def applied_to(self, train: GraphSet, *, edit_size: float = math.inf) -> GraphSet:
        """Return the poisoned set, or refuse an edit that breaks the rules."""
        graphs, labels = list(train.graphs), train.labels.copy()
        for edit in self.edits:
            if not 0 <= edit.graph < len(graphs):
                raise PoisonError(
                    f"The attack edited graph {edit.graph}, which is not for training."
                )
            if broken := _broken_rule(edit, graphs[edit.graph], train.num_classes, edit_size):
                raise PoisonError(f"The attack's edit of graph {edit.graph} {broken}.")
            graphs[edit.graph] = edit.applied_to(graphs[edit.graph])
            if edit.label is not None:
                labels[edit.graph] = edit.label
        if trigger := self.trigger:
            inside = all(0 <= node < trigger.size for node in chain(*trigger.edges))
            if not (
                inside and trigger.size <= edit_size and 0 <= trigger.target < train.num_classes
            ):
                raise PoisonError(f"The trigger needs a real class and at most {edit_size} nodes.")
        return type(train)(tuple(graphs), labels, train.num_classes)


def _broken_rule(edit: Edit, graph: Sample, classes: int, edit_size: float) -> str | None:
    touched, size = edit.touched(graph), graph.size + len(edit.add)
    if len(touched) > edit_size:
        return f"touches {len(touched)} nodes, and the evaluator's edit_size is {edit_size}"
    if not (all(0 <= n < size for n in touched) and all(0 <= n < graph.size for n in edit.add)):
        return "names a node that does not exist"
    if edit.delete is not None and size == 1:
        return "would leave it without nodes"
    if edit.label is not None and not 0 <= edit.label < classes:
        return "gives it a class that does not exist"
    return None
