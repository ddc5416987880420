"""Exact certified radius of a ridge model: how many flips cannot change a prediction."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from labpoison_core.arrays import Floats, Ints
from labpoison_linear.ridge import Ridge

ROUNDING = 1e-9  # Margins below this fraction of the node's total weight are not certified.
BLOCK = 2**17  # Number of weights sorted at a time.


@dataclass(frozen=True)
class RidgeClassifier:
    """Predicts the argmax of the ridge scores Q H. Ties go to the lower class index."""

    ridge: Ridge
    one_hot: Floats

    @cached_property
    def classes(self) -> Ints:
        return self.ridge.scores(self.one_hot).argmax(1)

    def predict(self, nodes: Ints) -> Ints:
        return self.classes[nodes]

    def class_scores(self, nodes: Ints) -> Floats:
        return self.ridge.scores(self.one_hot)[nodes]

    def radius(self, nodes: Ints) -> Ints:
        count = min(len(nodes), len(nodes) * len(self.one_hot) // BLOCK) or 1
        blocks = np.array_split(nodes, count)
        return np.concatenate(
            [
                radii(self.ridge.weights(block), self.one_hot, self.classes[block])
                for block in blocks
            ]
        )


def radii(weights: Floats, one_hot: Floats, classes: Ints) -> Ints:
    """Return, for each row of `weights`, the most flips that cannot change its predicted class.

    Label l adds q s to the margin of class a over class b, where q is its weight and s is 1 if the
    label is a, -1 if it is b, and 0 otherwise. The worst flip changes that term to -|q|. The terms
    are independent, so sorting finds the worst flips.
    """
    magnitudes, radius = np.abs(weights), np.full(len(weights), len(one_hot))
    is_predicted, slack = one_hot.T[classes], ROUNDING * magnitudes.sum(1, keepdims=True)
    for other, is_other in enumerate(one_hot.T):
        terms = weights * (is_predicted - is_other)
        losses = np.sort(terms + magnitudes)[:, ::-1].cumsum(1)
        survived = (terms.sum(1, keepdims=True) - losses >= slack).sum(1)
        radius = np.where(classes == other, radius, np.minimum(radius, survived))
    return radius
