"""Infer each label's true class with a model of the classes and of the label noise.

A node with the embedding e has the true class z with the probability softmax(κ cos(e, μ_z) + b_z),
and then the label y with the probability T[z, y]. μ_z is the mean of the other nodes labelled z.

A filter based on neighbours' labels fails where flips are the local majority. Here, if most of a
class is relabelled, its remaining labels still give μ, and the transition matrix T explains the
rest. κ and b are fitted together with T, so a rare or overlapping class is not taken as relabelled.
"""

from dataclasses import dataclass

import numpy as np
from scipy.optimize import minimize
from scipy.special import log_softmax, softmax

from labpoison_core.arrays import Floats, Ints

SHARPNESS, SHARPNESS_STD, BIAS_STD = 8.0, 4.0, 2.5  # Gaussian priors on κ and b.
DIAGONAL_COUNT, BASE_COUNT = 6.0, 0.1  # Pseudo-counts on the diagonal of T, and everywhere.
LOW_MIXING, HIGH_MIXING = 0.2, 0.3  # Fractions of labels in the other class's region.


@dataclass(frozen=True)
class ClassProbabilities:
    """The probability of each true class, before and after seeing the node's own label.

    `regions` holds, for each node, the class with the nearest mean.
    """

    prior: Floats
    posterior: Floats
    regions: Ints


def left_out_cosines(embedding: Floats, one_hot: Floats) -> Floats:
    """Return each node's cosine similarity to each class mean; shape (n_labeled, num_classes).

    In its own class's mean a node has the weight 1/size. This almost leaves it out, but keeps the
    mean of a class with one label defined.
    """
    sums = one_hot.T @ embedding
    removed = one_hot * (1 - 1 / np.maximum(one_hot.sum(0), 1))
    products, own = embedding @ sums.T, (embedding**2).sum(1, keepdims=True)
    squares = (sums**2).sum(1) - 2 * removed * products + removed**2 * own
    return (products - removed * own) / np.sqrt(np.maximum(squares, 1e-12))


class NoiseModel:
    """The posterior over the parameters (κ, b, the logits of T), given the labels.

    Its arrays have a row for each class, since NumPy sums far quicker across long rows.
    """

    def __init__(self, embedding: Floats, labels: Ints, num_classes: int) -> None:
        self.labels, self.identity = labels, np.eye(num_classes)
        self.one_hot = self.identity[labels]
        self.cosines = np.ascontiguousarray(left_out_cosines(embedding, self.one_hot).T)

    def probabilities(self) -> ClassProbabilities:
        """Return the class probabilities under the maximum a posteriori parameters."""
        start = np.r_[SHARPNESS, np.zeros(len(self.identity)), 3 * self.identity.ravel()]
        best = minimize(self.cost, start, jac=True, method="L-BFGS-B").x
        prior, joint = self._prior_and_joint(*self._unpack(best))
        return ClassProbabilities(prior.T, (joint / joint.sum(0)).T, self.cosines.argmax(0))

    def cost(self, parameters: Floats) -> tuple[float, Floats]:
        """Return the negative log posterior and its gradient."""
        sharpness, bias, log_noise = self._unpack(parameters)
        prior, joint = self._prior_and_joint(sharpness, bias, log_noise)
        evidence = joint.sum(0)
        posterior = joint / evidence
        pseudo, residual = DIAGONAL_COUNT * self.identity + BASE_COUNT, posterior - prior
        counts = posterior @ self.one_hot + pseudo
        offset, scaled = (sharpness - SHARPNESS) / SHARPNESS_STD, bias / BIAS_STD
        value = np.log(evidence).sum() + (pseudo * log_noise).sum()
        value -= (offset**2 + scaled @ scaled) / 2
        gradient = np.r_[
            np.vdot(residual, self.cosines) - offset / SHARPNESS_STD,
            residual.sum(1) - scaled / BIAS_STD,
            (counts - counts.sum(1, keepdims=True) * np.exp(log_noise)).ravel(),
        ]
        return -value, -gradient

    def _unpack(self, parameters: Floats) -> tuple[float, Floats, Floats]:
        classes = len(self.identity)
        logits = parameters[classes + 1 :].reshape(classes, classes)
        return parameters[0], parameters[1 : classes + 1], log_softmax(logits, 1)

    def _prior_and_joint(
        self, sharpness: float, bias: Floats, log_noise: Floats
    ) -> tuple[Floats, Floats]:
        prior = softmax(sharpness * self.cosines + bias[:, None], 0)
        return prior, prior * np.exp(log_noise).take(self.labels, axis=1) + 1e-300


def corrected_labels(probabilities: ClassProbabilities, labels: Ints) -> Floats:
    """Return the posterior as soft labels, with no correction between two heavily mixed classes.

    When each of two regions holds many labels of the other class, a 40% swap cannot be told from
    a 60% swap. Correcting towards the majority could then complete the attack.
    """
    identity = np.eye(probabilities.prior.shape[1])
    counts = identity[probabilities.regions].T @ identity[labels] + identity + BASE_COUNT
    mixing = counts / (counts + counts.diagonal()[:, None])
    allowed = np.interp(np.minimum(mixing, mixing.T), (LOW_MIXING, HIGH_MIXING), (1, 0)) * (
        1 - identity
    )
    moved = probabilities.posterior * allowed[labels]
    return moved + identity[labels] * (1 - moved.sum(1, keepdims=True))
