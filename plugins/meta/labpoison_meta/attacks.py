"""The meta-gradient attacks and their settings (Lingam et al. 2024, section 4.2)."""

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
MAX_SCORES = 1_000_000


class MetaAttack(Attack):
    """Base class of the attacks that differentiate through the victim's training.

    The victim must be a `NeuralDefense`. It is trained with its untuned settings on all the labels.

    Attributes
    ----------
    loss : str
        Differentiable approximation of the test accuracy. ``gumbel`` is nearly linear, so nodes
        that are already misclassified still contribute to its gradient.
    inner_steps : int
        Number of Adam steps that train the victim in each outer step.
    steps : int
        Maximum number of outer steps, which update the flips.
    patience : int
        Stop after this many outer steps without a lower test accuracy.
    learning_rate : float
        Learning rate of the outer Adam optimiser.
    weight_decay : float
        Weight decay of the outer Adam optimiser.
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
        self._untuned_victim(problem.victim)
        if (scores := problem.labeled * self._scores_per_label(problem)) > MAX_SCORES:
            raise LabpoisonError(
                f"'{self.name}' needs {scores:,} scores for this many labels, but the limit is "
                f"{MAX_SCORES:,}. Lower --labeled, or use max-error."
            )

    def _scores_per_label(self, problem: ProblemSize) -> int:
        """Return the number of learned scores for each label."""
        return 1

    def _untuned_victim(self, victim: Defense | None) -> NeuralDefense:
        if not isinstance(victim, NeuralDefense):
            neural = (x for x in (victim.parts if victim else ()) if isinstance(x, NeuralDefense))
            other = next((part.label for part in neural), "gcn")
            raise LabpoisonError(
                f"'{self.name}' differentiates through its victim, which "
                f"'{victim and victim.label}' does not allow. Use another, as in --victim {other}."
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
        from labpoison_meta.relaxations import LearnedTargets, Relaxation
        from labpoison_meta.search import search

        kind = LearnedTargets if self.learns_targets else Relaxation
        relax = partial(kind, labels, rows, targets, view.num_classes, count)
        return search(
            self._untuned_victim(view.victim),
            view,
            relax,
            rng,
            attack_name=self.name,
            loss=self.loss,
            inner_steps=self.inner_steps,
            steps=self.steps,
            patience=self.patience,
            learning_rate=self.learning_rate,
            weight_decay=self.weight_decay,
        )

    def _targets(self, view: AttackerView, rng: Generator) -> Ints:
        """Return the classes that each training label may become: by default, all the others."""
        return (view.train_labels[:, None] + np.arange(1, view.num_classes)) % view.num_classes

    def propose(self, view: AttackerView, flips: int, rng: Generator) -> Flips:
        rows = np.arange(len(view.train_nodes))
        labels = self._search(view, view.train_labels, rows, self._targets(view, rng), flips, rng)
        return view.flips_to(labels)


class Meta(MetaAttack):
    """Learn which labels to flip, and their new classes, by meta-gradients.

    Each label has one flip score, and its new class is sampled from learned logits.
    The settings are those of `MetaAttack`, with ``margin`` as the default loss.
    """

    name = "meta"
    learns_targets: ClassVar[bool] = True
    loss: Loss = "margin"


class MetaExpanded(MetaAttack):
    """Learn one score for each node and wrong class, by meta-gradients.

    The nodes with the highest scores are flipped, each to its best-scoring class.
    The settings are those of `MetaAttack`.
    """

    name = "meta-expanded"

    def _scores_per_label(self, problem: ProblemSize) -> int:
        return problem.classes - 1


class MetaFix(MetaAttack):
    """Select labels by meta-gradients and flip each to its most probable wrong class.

    The new classes come from the victim, trained for 10 epochs on the clean labels.
    The settings are those of `MetaAttack`.
    """

    name = "meta-fix"

    def _targets(self, view: AttackerView, rng: Generator) -> Ints:
        from labpoison_core.nn import train

        clean = train(
            replace(self._untuned_victim(view.victim), epochs=10), view.for_training(), rng
        )
        logits = clean.logits(view.train_nodes)
        logits[np.arange(len(logits)), view.train_labels] = -np.inf
        return logits.argmax(1, keepdims=True)


class MetaBin(MetaAttack):
    """Select labels by meta-gradients and swap them between the two largest classes.

    If these two classes have fewer labels than the budget, it continues with the next two.
    The settings are those of `MetaAttack`, with ``margin`` as the default loss.
    """

    name = "meta-bin"
    loss: Loss = "margin"

    def propose(self, view: AttackerView, flips: int, rng: Generator) -> Flips:
        def choose(pair: Pair, count: int) -> Ints:
            if count == len(pair.rows):
                return np.arange(count)
            labels = self._search(view, pair.labels, pair.rows, pair.targets[:, None], count, rng)
            return np.flatnonzero(labels[pair.rows] == pair.targets)

        return flip_by_pairs(view, flips, choose)
