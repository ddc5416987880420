"""What a study asks for."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Literal

from labpoison_core.contracts import Attack, Defense, Knowledge
from labpoison_core.settings import Count, Settings

if TYPE_CHECKING:
    from numpy.random import Generator

    from labpoison_core.protocol.budget import Budget

QUICK = {"splits": 3, "trials": 5, "folds": 2}

Pitfall = Literal["p1", "p2", "p3", "p4", "p5", "p6"]
PITFALLS: dict[Pitfall, str] = {
    "p1": "500 validation and 1000 test nodes",
    "p2": "one split",
    "p3": "no robust defence",
    "p4": "equally many labels of each class",
    "p5": "no tuning",
    "p6": "clean validation labels",
}


@dataclass(frozen=True)
class Sampling:
    """All that decides one split and its random streams. The attack is no part of it."""

    seed: int
    split: int
    labeled: int | None = None
    pitfalls: tuple[Pitfall, ...] = ()

    def stream(self, *name: str | int) -> Generator:
        from labpoison_core.seeds import stream

        return stream(self.seed, self.split, *name)


class Protocol(Settings):
    """How every cell of a study is run; the defaults are the faithful protocol.

    Attributes
    ----------
    labeled
        The size of the labelled set, in place of the usual one or the data's own split.
    pitfalls
        Flaws of earlier evaluations to commit on purpose; see `PITFALLS`.
    quick
        Marks a first look, whose figures are not for publication.
    """

    name = "the protocol"
    splits: Count = 10
    trials: Count = 20
    folds: Count = 5
    labeled: Count | None = None
    knowledge: Knowledge = "full"
    pitfalls: tuple[Pitfall, ...] = ()
    seed: int = 0
    device: str = "cpu"
    quick: bool = False

    def sampling(self, split: int) -> Sampling:
        return Sampling(self.seed, split, self.labeled, self.pitfalls)


@dataclass(frozen=True, kw_only=True)
class Study:
    """The product to run on one dataset. None among the attacks is the clean baseline."""

    attacks: list[Attack[Any, Any] | None]
    defenses: list[Defense[Any, Any]]
    budgets: list[Budget]
    victim: Defense[Any, Any] | None
    protocol: Protocol
