"""Infer each label's true class with a model of the classes and of the label noise.

A node with the embedding e has the true class z with the probability softmax(κ cos(e, μ_z) + b_z),
and then the label y with the probability T[z, y]. μ_z is the mean of the other nodes labelled z.

A filter based on neighbours' labels fails where flips are the local majority. Here, if most of a
class is relabelled, its remaining labels still give μ, and the transition matrix T explains the
rest. κ and b are fitted together with T, so a rare or overlapping class is not taken as relabelled.
"""

from dataclasses import dataclass

import numpy as np
import torch
from scipy.optimize import minimize

from labpoison_core.arrays import Floats, Ints
from labpoison_core.nn import compiled
from labpoison_defenses.embedding import left_out_cosines

SHARPNESS, SHARPNESS_STD, BIAS_STD = 8.0, 4.0, 2.5  # Gaussian priors on κ and b.
DIAGONAL_COUNT, BASE_COUNT = 6.0, 0.1  # Pseudo-counts on the diagonal of T, and everywhere.
LOW_MIXING, HIGH_MIXING = 0.2, 0.3  # Fractions of labels in the other class's region.
LOW_GAP, HIGH_GAP = 0.15, 0.3  # How much less like a class some nodes are than its members.
TINY = 1e-300


@dataclass(frozen=True)
class ClassProbabilities:
    """The probability of each true class, before and after seeing the node's own label.

    `cosines` holds each node's similarity to each class's mean.
    """

    prior: Floats
    posterior: Floats
    cosines: Floats


class NoiseModel:
    """The posterior over the parameters (κ, b, the logits of T), given the labels."""

    def __init__(self, embedding: Floats, labels: Ints, num_classes: int) -> None:
        self.labels, self.identity = labels, np.eye(num_classes)
        self.cosines = left_out_cosines(embedding, self.identity[labels])
        self.pseudo = DIAGONAL_COUNT * self.identity + BASE_COUNT

    def probabilities(self) -> ClassProbabilities:
        """Return the class probabilities under the maximum a posteriori parameters."""
        start = np.r_[SHARPNESS, np.zeros(len(self.identity)), 3 * self.identity.ravel()]
        best = minimize(self.cost, start, jac=True, method="L-BFGS-B").x
        sharpness, bias, noise = self._unpack(best)
        prior = self._prior(sharpness, bias)
        joint = prior * noise.T[self.labels] + TINY
        posterior = joint / joint.sum(1, keepdims=True)
        return ClassProbabilities(prior, posterior, self.cosines)

    def cost(self, parameters: Floats) -> tuple[float, Floats]:
        """Return the negative log posterior and its gradient."""
        sharpness, bias, noise = self._unpack(parameters)
        prior, counts = self._prior(sharpness, bias), np.zeros_like(noise)
        value, slope = _add_posteriors(prior, noise.T.copy(), self.labels, self.cosines, counts)
        offset, scaled = (sharpness - SHARPNESS) / SHARPNESS_STD, bias / BIAS_STD
        value += (self.pseudo * np.log(noise + TINY)).sum() - float(offset**2 + scaled @ scaled) / 2
        totals = counts.T + self.pseudo
        gradient = (
            [slope - offset / SHARPNESS_STD],
            counts.sum(0) - np.ones(len(prior)) @ prior - scaled / BIAS_STD,
            (totals - totals.sum(1, keepdims=True) * noise).ravel(),
        )
        return -value, -np.concatenate(gradient)

    def _unpack(self, parameters: Floats) -> tuple[float, Floats, Floats]:
        classes = len(self.identity)
        logits = parameters[classes + 1 :].reshape(classes, classes)
        return parameters[0], parameters[1 : classes + 1], _softmax(logits)

    def _prior(self, sharpness: float, bias: Floats) -> Floats:
        return _softmax(sharpness * self.cosines + bias)


def _softmax(logits: Floats) -> Floats:
    return torch.from_numpy(logits).softmax(1).numpy()  # Several times quicker than SciPy's.


@compiled
def _add_posteriors(
    prior: Floats, chances: Floats, labels: Ints, cosines: Floats, counts: Floats
) -> tuple[float, float]:
    """Add each node's posterior to its label's row of `counts`. `chances` is T transposed.

    Return the log-likelihood of the labels, and its derivative by κ.
    """
    likelihood = slope = 0.0
    for node, label in enumerate(labels):
        evidence = TINY
        for true in range(len(chances)):
            evidence += prior[node, true] * chances[label, true]
        likelihood += np.log(evidence)
        scale = 1 / evidence
        for true in range(len(chances)):
            posterior = prior[node, true] * chances[label, true] * scale
            counts[label, true] += posterior
            slope += (posterior - prior[node, true]) * cosines[node, true]
    return likelihood, slope


def corrected_labels(probabilities: ClassProbabilities, labels: Ints) -> Floats:
    """Return the posterior as soft labels, except between classes where it cannot be trusted."""
    identity = np.eye(probabilities.prior.shape[1])
    allowed = _are_unmixed(probabilities, labels) * _are_typical(probabilities, labels)
    moved = probabilities.posterior * (allowed * (1 - identity))[labels]
    return moved + identity[labels] * (1 - moved.sum(1, keepdims=True))


def _are_unmixed(probabilities: ClassProbabilities, labels: Ints) -> Floats:
    """Return 0 for each pair of heavily mixed classes, and up to 1 for the others.

    When the regions around two means each hold many labels of the other class, a 40% swap cannot
    be told from a 60% swap. Correcting towards the majority could then complete the attack.
    """
    identity = np.eye(probabilities.prior.shape[1])
    counts = identity[probabilities.cosines.argmax(1)].T @ identity[labels] + identity + BASE_COUNT
    mixing = counts / (counts + counts.diagonal()[:, None])
    return np.interp(np.minimum(mixing, mixing.T), (LOW_MIXING, HIGH_MIXING), (1, 0))


def _are_typical(probabilities: ClassProbabilities, labels: Ints) -> Floats:
    """Return, by label and new class, from 0 to 1, whether the nodes to move are like its members.

    A class can have a part that is nearer to another class's mean than to its own. Flipped members
    of that other class would be as near to it as the rest, and such a part is not.
    """
    identity = np.eye(probabilities.prior.shape[1])
    given, likeliest = identity[labels].T, identity[probabilities.posterior.argmax(1)]
    counts = given @ likeliest
    means = given @ (likeliest * probabilities.cosines) / counts.clip(1)
    gaps = (1 - means / means.diagonal().clip(1e-3)) * counts / (counts + 1)
    return np.interp(gaps, (LOW_GAP, HIGH_GAP), (1, 0))
