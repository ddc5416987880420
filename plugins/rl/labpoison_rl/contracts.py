"""What an attack on graph classifiers, and a graph classifier, must provide."""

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
    """The training graphs, and held-out graphs to measure a reward on. No test graph is here."""

    train: GraphSet
    reward: GraphSet
    victim: GraphDefense | None = None
    device: str = "cpu"


@dataclass(frozen=True)
class GraphDefenderView:
    """The training graphs, which may be poisoned."""

    train: GraphSet
    device: str = "cpu"


class GraphPredictor(Protocol):
    def predict(self, graphs: Sequence[Sample]) -> Ints:
        """Return the class of each graph."""


class GraphAttack(Attack[GraphAttackerView, GraphPoison]):
    """An attack whose flips are edits of training graphs."""

    task = "graph"
    knowledge: ClassVar[tuple[Knowledge, ...]] = ("full",)

    @property
    def edit_size(self) -> int:
        """The most nodes that one of its edits touches, if known; checked before any work."""
        return 0


class GraphDefense(Defense[GraphDefenderView, GraphPredictor]):
    """A graph classifier. As in the paper, its settings are fixed rather than tuned."""

    task = "graph"
    validates = False
