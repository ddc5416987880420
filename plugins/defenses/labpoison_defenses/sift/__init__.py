"""Find poisoned labels and mend them; docs/sift.md has the method."""

from __future__ import annotations

from typing import TYPE_CHECKING

from numpy.random import Generator

from labpoison_core import (
    Attack,
    AttackerView,
    Count,
    DefenderView,
    Filter,
    Flips,
    Positive,
    Predictor,
)
from labpoison_core.arrays import Arrays, Ints

if TYPE_CHECKING:
    from labpoison_core import Graph
    from labpoison_defenses.sift.sifter import Sifter
    from labpoison_defenses.sift.suspicion import Suspicion


class Sift(Filter):
    """Mend the labels that a label-free embedding contradicts, and classify on it.

    It is not tuned: poisoned validation labels would reward it for believing the poison.

    Attributes
    ----------
    filter
        False leaves the labels as they are, which shows what the classifier gives by itself.
    ridge
        The classifier's λ.
    """

    name = "sift"
    validates = False
    robust = True
    filter: bool = True
    ridge: Positive = 1.5

    @classmethod
    def prepare(cls, graph: Graph, num_classes: int, rng: Generator) -> Arrays:
        from labpoison_defenses.sift.embedding import embed

        return {"sift": embed(graph, num_classes, rng)}

    def sifter(self, view: DefenderView) -> Sifter:
        from labpoison_defenses.sift.sifter import Sifter

        return Sifter(self, view)

    def fit(self, view: DefenderView, rng: Generator) -> Predictor:
        return self.sifter(view).fit(view.train_labels)

    def relabel(self, view: DefenderView, rng: Generator) -> Ints:
        return self.sifter(view).targets(view.train_labels)[1].argmax(1)

    def suspicion(self, view: DefenderView) -> Suspicion:
        """Score every training label of a view that holds what `prepare` returned."""
        from labpoison_defenses.sift.suspicion import suspect

        return suspect(self.sifter(view), view)


class SiftAware(Attack):
    """Flips that `sift` believes or dare not mend, found by running a copy of it.

    Attributes
    ----------
    steps
        Attempts, at the end, to trade one flip for a better one.
    """

    name = "sift-aware"
    steps: Count = 150

    def propose(self, view: AttackerView, flips: int, rng: Generator) -> Flips:
        from labpoison_defenses.sift.adaptive import Adversary

        return view.flips_to(Adversary(view, rng).search(flips, self.steps))
