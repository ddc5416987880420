"""How every cell of a study is run."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal

from labpoison_core.contracts.attack import Knowledge
from labpoison_core.contracts.metrics import Metric, MetricName
from labpoison_core.methods.settings import Settings, option
from labpoison_core.methods.values import Count
from labpoison_core.seeds import stream

if TYPE_CHECKING:
    from numpy.random import Generator

    from labpoison_core.data.dataset import Dataset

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
    """Everything that decides one split and its random streams. The attack is not part of it.

    Attributes
    ----------
    seed, labeled, pitfalls
        As in the `Protocol`.
    split
        The number of the split, from 0.
    """

    seed: int
    split: int
    labeled: int | None = None
    pitfalls: tuple[Pitfall, ...] = ()

    @property
    def replaces_own_split(self) -> bool:
        """Whether it asks for a drawn split even where the data has its own."""
        return bool(self.labeled or {"p1", "p4"} & set(self.pitfalls))

    def stream(self, *name: str | int) -> Generator:
        """Return a new generator for the purpose `name`, independent of those for other names.

        Examples
        --------
        >>> Sampling(0, 0).stream("fit", 1).random() == Sampling(0, 0).stream("fit", 1).random()
        True
        """
        return stream(self.seed, self.split, *name)


class Protocol(Settings):
    """The options that say how every cell is run. The defaults are the faithful protocol.

    Its fields are ``splits``, ``trials``, ``folds``, ``labeled``, ``knowledge``, ``metric``,
    ``positive``, ``pitfalls``, ``seed``, ``device`` and ``quick``, as in a `Study`.
    """

    splits: Count = option(
        default=10, help="The number of splits, if the data does not bring several."
    )
    trials: Count = option(default=20, help="The number of tuning trials.")
    folds: Count = option(default=5, help="The number of fits in each trial.")
    labeled: Count | None = option(
        default=None,
        help="The number of labelled nodes or training graphs. It replaces the data's own split.",
    )
    knowledge: Knowledge = option(default="full", help="What the attacker sees.")
    metric: MetricName = option(
        default="accuracy", help="What tuning maximises, attacks aim at and tables show."
    )
    positive: str | None = option(
        default=None, raw=True, metavar="CLASS", help="The class to find, such as fraud."
    )
    pitfalls: tuple[Pitfall, ...] = ()
    seed: int = option(default=0, help="The seed of the splits, attacks and fits.")
    device: str = option(default="cpu", metavar="DEVICE", help="A torch device, such as cuda.")
    quick: bool = option(
        default=False,
        help="A first look: {splits} splits, {trials} trials, {folds} folds.".format(**QUICK),
    )

    def __post_init__(self) -> None:
        if self.positive is not None:
            object.__setattr__(self, "positive", str(self.positive))

    def metric_for(self, dataset: Dataset) -> Metric:
        """Return the metric, with the index that its positive class has in `dataset`."""
        return Metric.of(self.metric, self.positive, dataset.class_names)

    def sampling(self, split: int) -> Sampling:
        """Return what decides the split with the number `split`."""
        return Sampling(self.seed, split, self.labeled, self.pitfalls)
