"""Infer each label's true class, from a model of classes and of how they were mislabelled.

A node with the embedding e has the true class z with the probability softmax(κ cos(e, μ_z) + b_z),
and then the label y with the probability T[z, y]. μ_z is the mean of the other nodes labelled z.

A filter that asks a label's neighbours is outvoted once flips are the local majority. Here a class
whose region is mostly labelled as another keeps its μ from the honest rest, and T explains the
others. κ and b are fitted with T, so a rare or ill-separated class is not mistaken for such a one.
"""

from dataclasses import dataclass

import numpy as np
from scipy.optimize import minimize
from scipy.special import log_softmax, softmax

from labpoison_core.arrays import Floats, Ints

SHARPNESS, SHARPNESS_SPREAD, BIAS_SPREAD = 8.0, 4.0, 2.5  # Gaussian priors on κ and b.
HONEST, STRAY = 6.0, 0.1  # Pseudo-counts on the diagonal of T, and everywhere.
CLEAR, MUDDLED = 0.2, 0.3  # Shares of two classes' labels that are in each other's regions.


@dataclass(frozen=True)
class Beliefs:
    """The probability of each true class, before and after seeing the node's own label.

    A node's region is the class with the nearest mean.
    """

    prior: Floats
    posterior: Floats
    regions: Ints


def left_out_cosines(embedding: Floats, one_hot: Floats) -> Floats:
    """Return each node's cosine with each class's mean, in which its own weight is only 1/size.

    That all but leaves it out, and still lets the single label of a class vouch for itself.
    """
    sums = one_hot.T @ embedding
    removed = one_hot * (1 - 1 / np.maximum(one_hot.sum(0), 1))
    products, own = embedding @ sums.T, (embedding**2).sum(1, keepdims=True)
    squares = (sums**2).sum(1) - 2 * removed * products + removed**2 * own
    return (products - removed * own) / np.sqrt(np.maximum(squares, 1e-12))


class NoiseModel:
    """The posterior over the parameters (κ, b, the logits of T), given the labels."""

    def __init__(self, embedding: Floats, labels: Ints, num_classes: int) -> None:
        self.labels, self.identity = labels, np.eye(num_classes)
        self.one_hot = self.identity[labels]
        self.cosines = left_out_cosines(embedding, self.one_hot)

    def beliefs(self) -> Beliefs:
        """Return the beliefs under the likeliest parameters."""
        start = np.r_[SHARPNESS, np.zeros(len(self.identity)), 3 * self.identity.ravel()]
        best = minimize(self.cost, start, jac=True, method="L-BFGS-B").x
        prior, joint = self._explain(*self._unpack(best))
        return Beliefs(prior, joint / joint.sum(1, keepdims=True), self.cosines.argmax(1))

    def cost(self, parameters: Floats) -> tuple[float, Floats]:
        """Return the negative log posterior and its gradient."""
        sharpness, bias, log_noise = self._unpack(parameters)
        prior, joint = self._explain(sharpness, bias, log_noise)
        evidence = joint.sum(1, keepdims=True)
        pseudo, surprise = HONEST * self.identity + STRAY, joint / evidence - prior
        counts = (joint / evidence).T @ self.one_hot + pseudo
        offset, scaled = (sharpness - SHARPNESS) / SHARPNESS_SPREAD, bias / BIAS_SPREAD
        value = np.log(evidence).sum() + (pseudo * log_noise).sum()
        value -= (offset**2 + scaled @ scaled) / 2
        gradient = np.r_[
            (surprise * self.cosines).sum() - offset / SHARPNESS_SPREAD,
            surprise.sum(0) - scaled / BIAS_SPREAD,
            (counts - counts.sum(1, keepdims=True) * np.exp(log_noise)).ravel(),
        ]
        return -value, -gradient

    def _unpack(self, parameters: Floats) -> tuple[float, Floats, Floats]:
        classes = len(self.identity)
        logits = parameters[classes + 1 :].reshape(classes, classes)
        return parameters[0], parameters[1 : classes + 1], log_softmax(logits, 1)

    def _explain(self, sharpness: float, bias: Floats, log_noise: Floats) -> tuple[Floats, Floats]:
        prior = softmax(sharpness * self.cosines + bias, 1)
        return prior, prior * np.exp(log_noise).T[self.labels] + 1e-300


def mended(beliefs: Beliefs, labels: Ints) -> Floats:
    """Return the posterior as soft labels, but move none between two muddled classes.

    When both of two regions hold many of the other's labels, 40% swapped looks like 60% swapped.
    Mending towards the majority could then complete the attack.
    """
    identity = np.eye(beliefs.prior.shape[1])
    counts = identity[beliefs.regions].T @ identity[labels] + identity + STRAY
    foreign = counts / (counts + counts.diagonal()[:, None])
    allowed = np.interp(np.minimum(foreign, foreign.T), (CLEAR, MUDDLED), (1, 0)) * (1 - identity)
    moved = beliefs.posterior * allowed[labels]
    return moved + identity[labels] * (1 - moved.sum(1, keepdims=True))
