"""The exact number of flips that a ridge model's prediction survives, by sorting."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from labpoison_core.arrays import Floats, Ints
from labpoison_linear.ridge import Ridge

ROUNDING = 1e-9  # A lead this small, beside the node's weights, counts as lost.
BLOCK = 2**17  # Weights sorted at a time.


@dataclass(frozen=True)
class RidgeClassifier:
    """The arg max of Q H. A tie goes to the lower class."""

    ridge: Ridge
    one_hot: Floats

    @cached_property
    def classes(self) -> Ints:
        return self.ridge.scores(self.one_hot).argmax(1)

    def predict(self, nodes: Ints) -> Ints:
        return self.classes[nodes]

    def radius(self, nodes: Ints) -> Ints:
        count = min(len(nodes), len(nodes) * len(self.one_hot) // BLOCK) or 1
        blocks = np.array_split(nodes, count)
        return np.concatenate(
            [radii(self.ridge.weights(some), self.one_hot, self.classes[some]) for some in blocks]
        )


def radii(weights: Floats, one_hot: Floats, classes: Ints) -> Ints:
    """Return how many flips each row's lead survives, against every rival.

    Label l adds q s to the lead of class a over b, where q is its weight and s is 1, -1 or 0 as it
    is a, b or neither. At worst a flip makes that -|q|, and flips do not interact.
    """
    sizes, radius = np.abs(weights), np.full(len(weights), len(one_hot))
    own, slack = one_hot.T[classes], ROUNDING * sizes.sum(1, keepdims=True)
    for rival, votes in enumerate(one_hot.T):
        shares = weights * (own - votes)
        losses = np.sort(shares + sizes)[:, ::-1].cumsum(1)
        survived = (shares.sum(1, keepdims=True) - losses >= slack).sum(1)
        radius = np.where(classes == rival, radius, np.minimum(radius, survived))
    return radius
