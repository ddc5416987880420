"""The steps of `sift`, for any labelling of one set of nodes."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from labpoison_core import DefenderView
from labpoison_core.arrays import Floats, Ints
from labpoison_core.hashing import digest
from labpoison_defenses.sift.kernel import KernelClassifier, KernelRidge
from labpoison_defenses.sift.noise import Beliefs, NoiseModel, mended

if TYPE_CHECKING:
    from labpoison_defenses.sift import Sift

SMOOTHER_BONUS = 0.03  # The lead in accuracy that each step towards less smoothing must have.


_latest: dict[str, list[KernelRidge]] = {}


def _ridges(embeddings: Floats, nodes: Ints, ridge: float) -> list[KernelRidge]:
    """Every poison of a split has the same nodes, so the latest regressions are kept."""
    if (key := digest([embeddings, nodes, ridge])) not in _latest:
        _latest.clear()
        _latest[key] = [KernelRidge(embedding, nodes, ridge) for embedding in embeddings]
    return _latest[key]


class Sifter:
    """Holds a regression on each of the embeddings."""

    def __init__(self, settings: Sift, view: DefenderView) -> None:
        nodes, embeddings = view.train_nodes, view.prepared["sift"]
        self.filters, self.identity = settings.filter, np.eye(view.num_classes)
        self.ridges = _ridges(embeddings, nodes, settings.ridge)
        self.is_trusted = np.isin(nodes, view.trusted)

    def choose(self, labels: Ints) -> KernelRidge:
        """Pick the embedding by leave-one-out accuracy."""
        merits = [
            (ridge.left_out(self.identity[labels]).argmax(1) == labels).mean() - SMOOTHER_BONUS * i
            for i, ridge in enumerate(self.ridges)
        ]
        return self.ridges[int(np.argmax(merits))]

    def beliefs(self, ridge: KernelRidge, labels: Ints) -> Beliefs:
        beliefs = NoiseModel(ridge.points, labels, len(self.identity)).beliefs()
        beliefs.posterior[self.is_trusted] = self.identity[labels[self.is_trusted]]
        return beliefs

    def targets(self, labels: Ints) -> tuple[KernelRidge, Floats]:
        """Return the chosen regression, and the soft labels for it to learn."""
        ridge = self.choose(labels)
        if not self.filters:
            return ridge, self.identity[labels]
        return ridge, mended(self.beliefs(ridge, labels), labels)

    def fit(self, labels: Ints) -> KernelClassifier:
        return KernelClassifier(*self.targets(labels))
