"""Base classes and views for attacks and defences in graph classification."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, ClassVar, Protocol

from labpoison_core import Attack, Defense
from labpoison_core.arrays import Ints
from labpoison_core.contracts import Knowledge
from labpoison_rl.edits import GraphPoison

if TYPE_CHECKING:
    from labpoison_rl.data import GraphSet
    from labpoison_rl.sample import Sample


@dataclass(frozen=True, kw_only=True)
class GraphAttackerView:
    """What an attack on graph classifiers can see. It contains no test graph.

    Attributes
    ----------
    train : GraphSet
        The clean training graphs, which the attack may edit.
    reward : GraphSet
        Held-out graphs on which the attack may measure accuracy.
    victim : GraphDefense or None
        For an adaptive attack, the untrained defence.
    device : str
        The torch device to compute on.
    """

    train: GraphSet
    reward: GraphSet
    victim: GraphDefense | None = None
    device: str = "cpu"


@dataclass(frozen=True)
class GraphDefenderView:
    """What a graph classifier is trained on.

    Attributes
    ----------
    train : GraphSet
        The training graphs and their labels, which may be poisoned.
    device : str
        The torch device to compute on.
    """

    train: GraphSet
    device: str = "cpu"


class GraphPredictor(Protocol):
    """A trained graph classifier."""

    def predict(self, graphs: Sequence[Sample]) -> Ints:
        """Return the class index of each graph; shape (len(graphs),)."""


class GraphAttack(Attack[GraphAttackerView, GraphPoison]):
    """Base class of the attacks that edit training graphs.

    A subclass sets `name` and defines ``propose(view, flips, rng)``, which receives a
    `GraphAttackerView` and returns a `GraphPoison` with at most ``flips`` edits.

    Examples
    --------
    >>> from labpoison_core import poison
    >>> from labpoison_rl.edits import Edit
    >>> class DeleteFirstNode(GraphAttack):
    ...     name = "delete-first-node"
    ...     def propose(self, view, flips, rng):
    ...         return GraphPoison(tuple(Edit(graph=i, delete=0) for i in range(flips)))
    >>> poison("minigc:graphs=80", attack=DeleteFirstNode(), flips=3).flips
    3
    """

    task = "graph"
    knowledge: ClassVar[tuple[Knowledge, ...]] = ("full",)

    @property
    def edit_size(self) -> int:
        """The most nodes that one edit touches, or 0 if unknown. It is checked before the run."""
        return 0


class GraphDefense(Defense[GraphDefenderView, GraphPredictor]):
    """Base class of the graph classifiers. Their settings are fixed, not tuned.

    A subclass sets `name` and defines ``fit(view, rng)``, which receives a `GraphDefenderView`
    and returns an object whose ``predict(graphs)`` gives one class index per graph.

    Examples
    --------
    >>> import numpy as np
    >>> from types import SimpleNamespace
    >>> class Majority(GraphDefense):
    ...     name = "majority"
    ...     def fit(self, view, rng):
    ...         label = np.bincount(view.train.labels).argmax()
    ...         return SimpleNamespace(predict=lambda graphs: np.full(len(graphs), label))
    """

    task = "graph"
    validates = False
