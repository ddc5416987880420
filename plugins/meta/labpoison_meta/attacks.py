"""The settings of the meta attacks (Lingam et al. 2024, section 4.2)."""

from dataclasses import dataclass
from typing import ClassVar, Literal

import numpy as np
from numpy.random import Generator

from labpoison_core import (
    Attack,
    AttackerView,
    Count,
    Defense,
    Flips,
    Ints,
    LabpoisonError,
    NeuralDefense,
    NonNegative,
    Pair,
    Positive,
    flip_by_pairs,
)


@dataclass(frozen=True, kw_only=True)
class MetaAttack(Attack):
    """Learns the flips by differentiating through the victim's own training.

    Attributes
    ----------
    loss
        What stands in for the test accuracy.
    inner_steps
        Adam steps of the victim, with its untuned settings, on all the labels.
    steps, patience, learning_rate, weight_decay
        The outer Adam, which stops `patience` steps after the lowest accuracy so far.
    """

    adaptive: ClassVar[bool] = True
    loss: Literal["gumbel", "margin", "cross-entropy"] = "gumbel"
    inner_steps: Count = 15
    steps: Count = 100
    patience: Count = 20
    learning_rate: Positive = 0.1
    weight_decay: NonNegative = 0.0

    def check(self, *, labeled: int, classes: int, flips: int, victim: Defense | None) -> None:
        self._recipe(victim)

    def _recipe(self, victim: Defense | None) -> NeuralDefense:
        if not isinstance(victim, NeuralDefense):
            raise LabpoisonError(
                f"'{self.name}' differentiates through its victim, which "
                f"'{victim and victim.name}' does not allow. Aim at another: --victim gcn."
            )
        return victim.untuned()


class MetaBin(MetaAttack):
    """Swap labels between the two largest classes, chosen by meta-gradients."""

    name = "meta-bin"

    def propose(self, view: AttackerView, flips: int, rng: Generator) -> Flips:
        from labpoison_meta.relaxations import Relaxation
        from labpoison_meta.search import search

        def choose(pair: Pair, count: int) -> Ints:
            if count == len(pair.rows):
                return np.arange(count)
            offer = (pair.labels, pair.rows, pair.targets[:, None], view.num_classes, count)
            labels = search(self, self._recipe(view.victim), view, lambda: Relaxation(*offer), rng)
            return np.flatnonzero(labels[pair.rows] == pair.targets)

        return flip_by_pairs(view, flips, choose)
