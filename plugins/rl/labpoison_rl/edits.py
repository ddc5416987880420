"""Edits of training graphs, and the checks that they must pass."""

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
    """A small change to one training graph. It counts as one flip of the budget.

    The parts are applied in the order below.

    Attributes
    ----------
    graph : int
        Index of the graph in the training set.
    add : tuple of int
        For each new node, the existing node whose features it copies. New nodes are numbered
        after the existing ones.
    unlink, link : tuple of pairs of int
        The edges to remove, and the edges to add.
    delete : int or None
        A node to remove. The indices of later nodes decrease by one.
    label : int or None
        A new class index for the graph.

    Examples
    --------
    >>> from labpoison_rl.sample import Sample
    >>> edit = Edit(graph=0, add=(0,), link=((1, 2),))
    >>> edit.applied_to(Sample.of(2, [(0, 1)])).edges().tolist()
    [[0, 1], [1, 2]]
    """

    graph: int
    add: tuple[int, ...] = ()
    unlink: Pairs = ()
    link: Pairs = ()
    delete: int | None = None
    label: int | None = None

    def applied_to(self, graph: Sample) -> Sample:
        """Return `graph` with the nodes and edges changed. Nothing is validated."""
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
    """Return `count` random nodes, and the `Edit.add` needed if the graph has fewer nodes."""
    missing = max(0, count - graph.size)
    nodes = rng.choice(graph.size + missing, count, replace=False).tolist()
    return nodes, tuple(rng.integers(graph.size, size=missing).tolist())


@dataclass(frozen=True)
class Trigger:
    """A backdoor trigger: a subgraph meant to make the model predict one class for any graph.

    Attributes
    ----------
    size : int
        Number of nodes.
    edges : tuple of pairs of int
        The edges, with node indices below `size`.
    target : int
        Index of the class that the model should predict.
    """

    size: int
    edges: Pairs
    target: int

    def planting(self, graph: Sample, position: int, rng: Generator) -> Edit:
        """Return an edit that inserts the trigger on random nodes and sets the target class.

        Parameters
        ----------
        graph
            The graph to edit. Existing edges between the chosen nodes are replaced.
        position
            Its index in the training set.
        rng
            Draws the nodes.
        """
        nodes, add = pick_nodes(graph, self.size, rng)
        link = tuple((nodes[i], nodes[j]) for i, j in self.edges)
        unlink = tuple(combinations(nodes, 2))
        return Edit(graph=position, add=add, unlink=unlink, link=link, label=self.target)


@dataclass(frozen=True)
class GraphPoison:
    """What an attack on graph classifiers returns.

    Attributes
    ----------
    edits : tuple of Edit
        Applied in order. Each counts as one flip, even if several change the same graph.
    trigger : Trigger or None
        For a backdoor, the subgraph to insert into test graphs to measure its success rate.
    metrics : dict of float
        Fractions to show in the result table, by name.
    analyses : dict
        JSON values to store in the run folder.

    Examples
    --------
    >>> import numpy as np
    >>> from labpoison_rl.data import GraphSet
    >>> from labpoison_rl.sample import Sample
    >>> train = GraphSet((Sample(2), Sample(3)), np.array([0, 1]), 2)
    >>> GraphPoison((Edit(graph=0, label=1),)).applied_to(train).labels.tolist()
    [1, 1]
    """

    edits: tuple[Edit, ...] = ()
    trigger: Trigger | None = None
    metrics: dict[str, float] = field(default_factory=dict)
    analyses: dict[str, Any] = field(default_factory=dict)

    def applied_to(self, train: GraphSet, *, edit_size: float = math.inf) -> GraphSet:
        """Return a poisoned copy of the training set.

        Parameters
        ----------
        train
            The clean training graphs.
        edit_size
            The most nodes that an edit or the trigger may touch.

        Raises
        ------
        PoisonError
            If an edit or the trigger is too large or invalid.
        """
        graphs, labels = list(train.graphs), train.labels.copy()
        for edit in self.edits:
            if not 0 <= edit.graph < len(graphs):
                raise PoisonError(
                    f"The attack edited graph {edit.graph}, which is not a training graph."
                )
            if violation := _violation(edit, graphs[edit.graph], train.num_classes, edit_size):
                raise PoisonError(f"The attack's edit of graph {edit.graph} {violation}.")
            graphs[edit.graph] = edit.applied_to(graphs[edit.graph])
            if edit.label is not None:
                labels[edit.graph] = edit.label
        if trigger := self.trigger:
            edges_are_valid = all(0 <= node < trigger.size for node in chain(*trigger.edges))
            if not (
                edges_are_valid
                and trigger.size <= edit_size
                and 0 <= trigger.target < train.num_classes
            ):
                raise PoisonError(
                    f"The trigger must have an existing target class, at most {edit_size} nodes, "
                    "and edges only between its own nodes."
                )
        return type(train)(tuple(graphs), labels, train.num_classes)


def _violation(edit: Edit, graph: Sample, classes: int, edit_size: float) -> str | None:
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
