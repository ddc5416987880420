"""The steps of `sift`, for any labelling of one set of nodes."""

from dataclasses import replace

import numpy as np

from labpoison_core import DefenderView
from labpoison_core.arrays import Floats, Ints
from labpoison_core.contracts import inverse_frequencies
from labpoison_core.hashing import digest
from labpoison_defenses.decision import decision_weights, skill
from labpoison_defenses.sift.kernel import KernelClassifier, KernelRidge
from labpoison_defenses.sift.noise import ClassProbabilities, NoiseModel, corrected_labels
from labpoison_defenses.trees import BoostedTrees
from labpoison_defenses.trees.model import Trees, fit_trees, held_out_probabilities

SMOOTHER_BONUS = 0.03  # The accuracy gain required for each step to less smoothing.
TRUSTED_SKILL = (0.25, 0.4)  # From no correction to a full one, by Cohen's kappa.
TREE_LABELS = 200  # The fewest labels for which trees are tried.
CACHED_LABELS, CACHED_SPLITS = 5000, 4
TREE_LEAD = 0.02  # The gain in kappa for which they are preferred.


_cache: dict[str, list[KernelRidge]] = {}


def _ridges(embeddings: Floats, nodes: Ints, ridge: float) -> list[KernelRidge]:
    """Return a regression per embedding. Cached, since all poisons of a split share the nodes."""
    if (key := digest([embeddings, nodes, ridge])) not in _cache:
        if len(_cache) * len(nodes) > CACHED_LABELS or len(_cache) > CACHED_SPLITS:
            _cache.clear()
        _cache[key] = [KernelRidge(embedding, nodes, ridge) for embedding in embeddings]
    return _cache[key]


class SiftPipeline:
    """Chooses an embedding, corrects the labels and fits the classifier."""

    def __init__(self, view: DefenderView, *, correct: bool, ridge: float) -> None:
        nodes, embeddings = view.train_nodes, view.prepared["sift"]
        self.view, self.correct, self.identity = view, correct, np.eye(view.num_classes)
        self.ridges = _ridges(embeddings, nodes, ridge)
        self.is_trusted = np.isin(nodes, view.trusted)

    def choose(self, labels: Ints) -> tuple[KernelRidge, float]:
        """Pick the embedding by leave-one-out accuracy. Return the trust in it too, from 0 to 1.

        Where the embedding hardly predicts the labels, the noise model would take the overlap of
        the classes for flips.
        """
        predictions = [ridge.left_out(self.identity[labels]).argmax(1) for ridge in self.ridges]
        scores = [
            (each == labels).mean() - SMOOTHER_BONUS * i for i, each in enumerate(predictions)
        ]
        best = int(np.argmax(scores))
        kappa = skill(labels, predictions[best], len(self.identity))
        return self.ridges[best], float(np.interp(kappa, TRUSTED_SKILL, (0, 1)))

    def probabilities(self, ridge: KernelRidge, labels: Ints) -> ClassProbabilities:
        probabilities = NoiseModel(ridge.points, labels, len(self.identity)).probabilities()
        probabilities.posterior[self.is_trusted] = self.identity[labels[self.is_trusted]]
        return probabilities

    def targets(self, labels: Ints) -> tuple[KernelRidge, Floats]:
        """Return the chosen regression, and the soft labels for it to learn."""
        (ridge, trust), given = self.choose(labels), self.identity[labels]
        if not (self.correct and trust):
            return ridge, given
        corrected = corrected_labels(self.probabilities(ridge, labels), labels)
        return ridge, trust * corrected + (1 - trust) * given

    def fit(self, labels: Ints, seed: int) -> KernelClassifier | Trees:
        """Fit kernel ridge regression or, if they predict held-out labels better, boosted trees."""
        ridge, targets = self.targets(labels)
        view, classes = replace(self.view, train_labels=targets.argmax(1)), len(self.identity)
        labels, metric = view.train_labels, view.metric
        weights, left_out = metric.class_weights(labels, classes), ridge.left_out(targets)
        if BoostedTrees.suits(view.graph, classes) and len(labels) >= TREE_LABELS:
            held_out = held_out_probabilities(view, folds=3)
            lead = skill(labels, held_out.argmax(1), classes) - skill(
                labels, left_out.argmax(1), classes
            )
            if lead > TREE_LEAD:
                factors = decision_weights(metric, weights, labels, held_out)
                return replace(fit_trees(view, seed), factors=factors)
        if self.choose(labels)[1] < 1:
            # The ridge shrinks a weak signal and not the classes' sizes, which would then decide.
            inverse = inverse_frequencies(labels, classes)
            factors = np.minimum(weights**2 * inverse**0.25, inverse)
        else:
            factors = decision_weights(metric, weights, labels, left_out)
        return KernelClassifier(ridge, targets, factors)
