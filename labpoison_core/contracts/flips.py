"""A label poison, and the rules that every one must obey."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from labpoison_core.arrays import Ints
from labpoison_core.errors import PoisonError


@dataclass(frozen=True)
class Flips:
    """A label poison: ``nodes[i]`` gets the class ``labels[i]``.

    Parameters
    ----------
    nodes : shape (n_flips,)
        Node indices of the graph, not positions in ``view.train_nodes``.
    labels : shape (n_flips,)
        Their new class indices.
    details
        JSON values to add to the ``details`` of the row of results.

    Examples
    --------
    >>> Flips(np.array([2]), np.array([1])).applied_to(np.array([0, 0, 0])).tolist()
    [0, 0, 1]
    """

    nodes: Ints
    labels: Ints
    details: dict[str, Any] = field(default_factory=dict)

    def __len__(self) -> int:
        return len(self.nodes)

    def applied_to(self, labels: Ints) -> Ints:
        """Return a poisoned copy of `labels`, which has the shape (num_nodes,)."""
        poisoned = labels.copy()
        poisoned[self.nodes] = self.labels
        return poisoned


def check_flips(
    proposal: object, *, labels: Ints, poisonable: Ints, num_classes: int, budget: int
) -> Flips:
    """Return the proposal sorted by node, or refuse it: trimming would hide an attack's bug."""
    if not isinstance(proposal, Flips):
        raise PoisonError(f"The attack returned {type(proposal).__name__}, not Flips.")
    nodes, classes = np.asarray(proposal.nodes), np.asarray(proposal.labels)
    if nodes.ndim != 1 or nodes.shape != classes.shape:
        raise PoisonError("The attack must give one new label for each node.")
    if len(nodes) and not (nodes.dtype.kind in "iu" and classes.dtype.kind in "iu"):
        raise PoisonError("The attack's nodes and labels must be integers.")
    order = np.argsort(nodes)
    nodes, classes = nodes[order].astype(np.intp), classes[order].astype(np.intp)
    if len(nodes) > budget:
        raise PoisonError(f"The attack made {len(nodes)} flips on a budget of {budget}.")
    if len(outside := np.setdiff1d(nodes, poisonable)):
        raise PoisonError(f"The attack flipped node {outside[0]}, which is not a training node.")
    for broken, what in (
        (np.diff(nodes, prepend=-1) == 0, "twice"),
        ((classes < 0) | (classes >= num_classes), "to a class that does not exist"),
        (classes == labels[nodes], "to the class that it already has"),
    ):
        if broken.any():
            raise PoisonError(f"The attack flipped node {nodes[broken][0]} {what}.")
    return Flips(nodes, classes, proposal.details)
