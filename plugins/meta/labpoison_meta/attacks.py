"""The settings of the meta attacks (Lingam et al. 2024, section 4.2)."""

from dataclasses import replace
from functools import partial
from typing import ClassVar, Literal

import numpy as np
from numpy.random import Generator

from labpoison_core import (
    Attack,
    AttackerView,
    Count,
    Defense,
    Flips,
    LabpoisonError,
    NeuralDefense,
    NonNegative,
    Positive,
    ProblemSize,
    flip_by_pairs,
)
from labpoison_core.arrays import Ints
from labpoison_core.node import Pair

Loss = Literal["gumbel", "margin", "cross-entropy"]
MAX_ENTRIES = 100_000_000


class MetaAttack(Attack):
    """Learns the flips by differentiating through the victim's own training.

    Attributes
    ----------
    loss
        What stands in for the test accuracy. The Gumbel loss is nearly linear, and keeps pushing
        on nodes that are already lost.
    inner_steps
        Adam steps of the victim, with its untuned settings, on all the labels.
    steps, patience, learning_rate, weight_decay
        The outer Adam, which stops `patience` steps after the lowest accuracy so far.
    """

    adaptive = True
    learns_targets: ClassVar[bool] = False
    loss: Loss = "gumbel"
    inner_steps: Count = 15
    steps: Count = 100
    patience: Count = 20
    learning_rate: Positive = 0.1
    weight_decay: NonNegative = 0.0

    def check(self, problem: ProblemSize) -> None:
        self._recipe(problem.victim)
        if (entries := problem.flips * problem.labeled * self._scores(problem)) > MAX_ENTRIES:
            raise LabpoisonError(
                f"'{self.name}' needs flips x scores = {entries:,} numbers, and the limit is "
                f"{MAX_ENTRIES:,}. Lower the budget or --labeled, or use max-error."
            )

    def _scores(self, problem: ProblemSize) -> int:
        """How many scores each label has."""
        return 1

    def _recipe(self, victim: Defense | None) -> NeuralDefense:
        if not isinstance(victim, NeuralDefense):
            raise LabpoisonError(
                f"'{self.name}' differentiates through its victim, which "
                f"'{victim and victim.label}' does not allow. Aim at another: --victim gcn."
            )
        return victim.untuned()

    def _search(
        self,
        view: AttackerView,
        labels: Ints,
        rows: Ints,
        targets: Ints,
        count: int,
        rng: Generator,
    ) -> Ints:
        """Return `labels` with `count` of the `rows` flipped, each to one of its `targets`."""
        from labpoison_meta.relaxations import LearntTargets, Relaxation
        from labpoison_meta.search import search

        kind = LearntTargets if self.learns_targets else Relaxation
        relax = partial(kind, labels, rows, targets, view.num_classes, count)
        return search(self, self._recipe(view.victim), view, relax, rng)

    def _targets(self, view: AttackerView, rng: Generator) -> Ints:
        """Return the classes that each training label may become: by default, all the others."""
        return (view.train_labels[:, None] + np.arange(1, view.num_classes)) % view.num_classes

    def propose(self, view: AttackerView, flips: int, rng: Generator) -> Flips:
        rows = np.arange(len(view.train_nodes))
        labels = self._search(view, view.train_labels, rows, self._targets(view, rng), flips, rng)
        return view.flips_to(labels)


class Meta(MetaAttack):
    """Learn which labels to flip, and to what, by meta-gradients."""

    name = "meta"
    learns_targets: ClassVar[bool] = True
    loss: Loss = "margin"


class MetaExpanded(MetaAttack):
    """Learn one score for every node and false class, by meta-gradients."""

    name = "meta-expanded"

    def _scores(self, problem: ProblemSize) -> int:
        return problem.classes - 1


class MetaFix(MetaAttack):
    """Flip labels to their likeliest false class, chosen by meta-gradients."""

    name = "meta-fix"

    def _targets(self, view: AttackerView, rng: Generator) -> Ints:
        from labpoison_core.nn import train

        clean = train(replace(self._recipe(view.victim), epochs=10), view.for_training(), rng)
        logits = clean.logits(view.train_nodes)
        logits[np.arange(len(logits)), view.train_labels] = -np.inf
        return logits.argmax(1, keepdims=True)


class MetaBin(MetaAttack):
    """Swap labels between the two largest classes, chosen by meta-gradients."""

    name = "meta-bin"
    loss: Loss = "margin"

    def propose(self, view: AttackerView, flips: int, rng: Generator) -> Flips:
        def choose(pair: Pair, count: int) -> Ints:
            if count == len(pair.rows):
                return np.arange(count)
            labels = self._search(view, pair.labels, pair.rows, pair.targets[:, None], count, rng)
            return np.flatnonzero(labels[pair.rows] == pair.targets)

        return flip_by_pairs(view, flips, choose)
