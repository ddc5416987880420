"""Ridge regression with a Gaussian kernel on an embedding."""

from dataclasses import dataclass

import numpy as np
from sklearn.kernel_approximation import Nystroem

from labpoison_core.arrays import Floats, Ints

LANDMARKS = 1000  # Exact up to this many labels; beyond, the cost is linear in them.
BLOCK = 4096
SOFTNESS = 0.02


class KernelRidge:
    """The part of kernel ridge regression on `nodes` that does not depend on their labels."""

    def __init__(self, embedding: Floats, nodes: Ints, ridge: float) -> None:
        self.embedding, self.points = embedding, embedding[nodes].astype(np.float64)
        self.map = Nystroem(gamma=1.0, n_components=min(LANDMARKS, len(nodes)), random_state=0)
        self.features = self.map.fit_transform(self.points)
        gram = self.features.T @ self.features + ridge * np.eye(self.features.shape[1])
        self.inverse = np.linalg.inv(gram)
        self.leverage = np.einsum("ij,ij->i", self.features @ self.inverse, self.features)[:, None]
        if len(nodes) > LANDMARKS:  # Already approximate, so save memory.
            self.features = self.features.astype(np.float32)

    def weights(self, targets: Floats) -> Floats:
        kind = self.features.dtype
        return (self.inverse @ (self.features.T @ targets.astype(kind))).astype(kind)

    def features_of(self, nodes: Ints) -> Floats:
        return self.map.transform(self.embedding[nodes].astype(np.float64))

    def left_out(self, targets: Floats) -> Floats:
        """Return each labelled node's scores under the model fitted without it."""
        fitted = self.features @ self.weights(targets)
        return (fitted - self.leverage * targets) / (1 - self.leverage)


@dataclass(frozen=True)
class KernelClassifier:
    """Predicts the class with the highest weighted score under a regression on soft labels."""

    ridge: KernelRidge
    targets: Floats
    factors: Floats

    def _scores(self, nodes: Ints) -> Floats:
        weights = self.ridge.weights(self.targets)
        blocks = np.array_split(nodes, len(nodes) // BLOCK + 1)
        return np.concatenate([self.ridge.features_of(block) @ weights for block in blocks])

    def class_scores(self, nodes: Ints) -> Floats:
        return as_shares(self._scores(nodes))

    def predict(self, nodes: Ints) -> Ints:
        return (self._scores(nodes) * self.factors).argmax(1)


def as_shares(scores: Floats) -> Floats:
    """Make regression scores positive, keeping their order, and let each row sum to 1."""
    positive = np.logaddexp(0, scores / SOFTNESS) + 1e-300
    return positive / positive.sum(1, keepdims=True)
