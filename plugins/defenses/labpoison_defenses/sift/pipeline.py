"""The steps of `sift`, for any labelling of one set of nodes."""

from __future__ import annotations

import numpy as np

from labpoison_core import DefenderView
from labpoison_core.arrays import Floats, Ints
from labpoison_core.hashing import digest
from labpoison_defenses.sift.kernel import KernelClassifier, KernelRidge
from labpoison_defenses.sift.noise import ClassProbabilities, NoiseModel, corrected_labels

SMOOTHER_BONUS = 0.03  # The accuracy gain required for each step to less smoothing.


_cache: dict[str, list[KernelRidge]] = {}


def _ridges(embeddings: Floats, nodes: Ints, ridge: float) -> list[KernelRidge]:
    """Return a regression per embedding. Cached, since all poisons of a split share the nodes."""
    if (key := digest([embeddings, nodes, ridge])) not in _cache:
        _cache.clear()
        _cache[key] = [KernelRidge(embedding, nodes, ridge) for embedding in embeddings]
    return _cache[key]


class SiftPipeline:
    """Chooses an embedding, corrects the labels and fits the classifier."""

    def __init__(self, view: DefenderView, *, correct: bool, ridge: float) -> None:
        nodes, embeddings = view.train_nodes, view.prepared["sift"]
        self.correct, self.identity = correct, np.eye(view.num_classes)
        self.ridges = _ridges(embeddings, nodes, ridge)
        self.is_trusted = np.isin(nodes, view.trusted)

    def choose(self, labels: Ints) -> KernelRidge:
        """Pick the embedding by leave-one-out accuracy."""
        scores = [
            (ridge.left_out(self.identity[labels]).argmax(1) == labels).mean() - SMOOTHER_BONUS * i
            for i, ridge in enumerate(self.ridges)
        ]
        return self.ridges[int(np.argmax(scores))]

    def probabilities(self, ridge: KernelRidge, labels: Ints) -> ClassProbabilities:
        probabilities = NoiseModel(ridge.points, labels, len(self.identity)).probabilities()
        probabilities.posterior[self.is_trusted] = self.identity[labels[self.is_trusted]]
        return probabilities

    def targets(self, labels: Ints) -> tuple[KernelRidge, Floats]:
        """Return the chosen regression, and the soft labels for it to learn."""
        ridge = self.choose(labels)
        if not self.correct:
            return ridge, self.identity[labels]
        return ridge, corrected_labels(self.probabilities(ridge, labels), labels)

    def fit(self, labels: Ints) -> KernelClassifier:
        return KernelClassifier(*self.targets(labels))
