"""The steps of `sift`, for any labelling of one set of nodes."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from labpoison_core import Floats, Ints
from labpoison_defenses.sift.kernel import KernelClassifier, KernelRidge
from labpoison_defenses.sift.noise import Beliefs, NoiseModel, mended

if TYPE_CHECKING:
    from labpoison_defenses.sift import Sift

SMOOTHER_BONUS = 0.03  # The lead in accuracy that each step towards less smoothing must have.


@dataclass(frozen=True)
class Suspicion:
    """For each label, the probability that it is wrong, and the likeliest other class."""

    scores: Floats
    suggested: Ints


class Sifter:
    """Holds a regression on each of the embeddings."""

    def __init__(self, settings: Sift, embeddings: Floats, nodes: Ints, num_classes: int) -> None:
        self.filters, self.identity = settings.filter, np.eye(num_classes)
        self.ridges = [KernelRidge(embedding, nodes, settings.ridge) for embedding in embeddings]

    def choose(self, labels: Ints) -> KernelRidge:
        """Pick the embedding by leave-one-out accuracy."""
        merits = [
            (ridge.left_out(self.identity[labels]).argmax(1) == labels).mean() - SMOOTHER_BONUS * i
            for i, ridge in enumerate(self.ridges)
        ]
        return self.ridges[int(np.argmax(merits))]

    def beliefs(self, ridge: KernelRidge, labels: Ints) -> Beliefs:
        return NoiseModel(ridge.points, labels, len(self.identity)).beliefs()

    def targets(self, labels: Ints) -> tuple[KernelRidge, Floats]:
        """Return the chosen regression, and the soft labels for it to learn."""
        ridge = self.choose(labels)
        if not self.filters:
            return ridge, self.identity[labels]
        return ridge, mended(self.beliefs(ridge, labels), labels)

    def fit(self, labels: Ints) -> KernelClassifier:
        return KernelClassifier(*self.targets(labels))

    def suspicion(self, labels: Ints) -> Suspicion:
        others = self.beliefs(self.choose(labels), labels).posterior * (1 - self.identity[labels])
        return Suspicion(others.sum(1), others.argmax(1))
