"""Ridge regression with a Gaussian kernel on an embedding."""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import cholesky, inv, solve_triangular
from sklearn.metrics.pairwise import rbf_kernel

from labpoison_core.arrays import Floats, Ints

LANDMARKS = 1000  # Exact up to this many labels; beyond, the cost is linear in them.
JITTER = 1e-9  # Lets equal points be landmarks.
BLOCK = 4096
SOFTNESS = 0.02


class KernelRidge:
    """The part of kernel ridge regression on `nodes` that does not depend on their labels."""

    def __init__(self, embedding: Floats, nodes: Ints, ridge: float) -> None:
        self.embedding, self.points = embedding, embedding[nodes].astype(np.float64)
        chosen = np.random.RandomState(0).permutation(len(nodes))[:LANDMARKS]
        self.landmarks = self.points[chosen]
        similar = rbf_kernel(self.landmarks, gamma=1.0) + JITTER * np.eye(len(chosen))
        self.whitening = solve_triangular(cholesky(similar), np.eye(len(chosen)))
        self.features = self.features_of(nodes)
        if len(nodes) > LANDMARKS:  # Already approximate, so save time and memory.
            self.features = self.features.astype(np.float32)
        gram = self.features.T @ self.features
        self.inverse = inv(gram + ridge * np.eye(len(gram), dtype=gram.dtype))
        self.leverage = np.einsum("ij,ij->i", self.features @ self.inverse, self.features)[:, None]

    def weights(self, targets: Floats) -> Floats:
        kind = self.features.dtype
        return (self.inverse @ (self.features.T @ targets.astype(kind))).astype(kind)

    def features_of(self, nodes: Ints) -> Floats:
        """Return Nyström features, by a Cholesky factor: far quicker than scikit-learn's SVD."""
        points = self.embedding[nodes].astype(np.float64)
        return rbf_kernel(points, self.landmarks, gamma=1.0) @ self.whitening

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
