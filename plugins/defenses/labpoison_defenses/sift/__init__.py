"""The sift defence, which finds and corrects poisoned labels, and an adaptive attack on it."""

from __future__ import annotations

from dataclasses import replace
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
    from labpoison_defenses.sift.pipeline import SiftPipeline
    from labpoison_defenses.sift.suspicion import Suspicion


class Sift(Filter):
    """Correct the labels that disagree with a label-free embedding, then classify on it.

    It embeds the nodes from edges and features, estimates each label's true class with a noise
    model, and fits kernel ridge regression to the corrected labels; or boosted trees, on tabular
    features that they predict better. As a filter, as in ``sift+gcn``, it
    passes the corrected labels to another defence. It is not tuned, because
    poisoned validation labels would favour the settings that fit the poison.

    Attributes
    ----------
    filter
        Whether to correct labels. False measures the classifier alone.
    ridge
        The regularisation strength of the kernel ridge regression.

    Examples
    --------
    >>> from labpoison_core import evaluate
    >>> data = "demo:nodes=120,classes=3,features=30"
    >>> report = evaluate(data, attack="random", defense=Sift(), splits=1, jobs=1)
    >>> report.summary[0].accuracy > 0.5
    True
    """

    name = "sift"
    validates = False
    robust = True
    filter: bool = True
    ridge: Positive = 1.5

    @classmethod
    def prepare(cls, graph: Graph, num_classes: int, rng: Generator) -> Arrays:
        """Embed the nodes without labels. The other methods need this in ``view.prepared``."""
        from labpoison_defenses.embedding import embed

        return {"sift": embed(graph, num_classes, rng)}

    def _pipeline(self, view: DefenderView) -> SiftPipeline:
        from labpoison_defenses.sift.pipeline import SiftPipeline

        return SiftPipeline(view, correct=self.filter, ridge=self.ridge)

    def fit(self, view: DefenderView, rng: Generator) -> Predictor:
        """Correct the training labels, and fit the classifier to them."""
        return self._pipeline(view).fit(view.train_labels, int(rng.integers(2**32)))

    def relabel(self, view: DefenderView, rng: Generator) -> Ints:
        """Return the corrected class of each of ``view.train_nodes``; shape (n_train,)."""
        return self._pipeline(view).targets(view.train_labels)[1].argmax(1)

    def suspicion(self, view: DefenderView) -> Suspicion:
        """Estimate the probability that each training label is wrong.

        Parameters
        ----------
        view
            The labels to score. Its ``prepared`` must hold the result of `prepare`.

        Returns
        -------
        Suspicion
            ``scores`` and ``suggested`` classes, both of shape (n_train,).
        """
        from labpoison_defenses.sift.suspicion import score_labels

        return score_labels(self._pipeline(view), view)


class SiftAware(Attack):
    """Adaptive attack on `sift`: flips that its filter leaves in place.

    It runs its own copy of `Sift`, with the default settings, on hundreds of candidate poisons.
    A greedy search spends the budget, and a local search then improves the result.

    Attributes
    ----------
    steps
        The number of local search steps. Each tries to replace one flip with a more harmful one.
    """

    name = "sift-aware"
    steps: Count = 150

    def propose(self, view: AttackerView, flips: int, rng: Generator) -> Flips:
        from labpoison_defenses.sift.adaptive import PoisonSearch

        prepared = Sift.prepare(view.graph, view.num_classes, rng)
        pipeline = Sift()._pipeline(replace(view.for_training(), prepared=prepared))
        return view.flips_to(PoisonSearch(pipeline, view, rng).search(flips, self.steps))
