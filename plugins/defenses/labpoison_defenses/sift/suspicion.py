"""Score each label by combining two estimates: one for coordinated flips, one for isolated ones.

The noise model still works where flips are the local majority, but it represents a class by its
mean. A label's neighbours, in the graph and in each embedding, give finer class boundaries.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from scipy import sparse
from scipy.optimize import minimize
from scipy.special import softmax

from labpoison_core import DefenderView
from labpoison_core.arrays import Floats, Ints
from labpoison_defenses.sift.noise import left_out_cosines
from labpoison_defenses.sift.pipeline import SiftPipeline

NOISE_RATE = 0.05  # The fraction of wrong labels that the local estimate assumes.
WEIGHT_STD = 5.0  # Of the Gaussian prior on the weight of each local predictor.
# The noise model's weight grows with the highest flip rate from any one class into the label's.
RATES, NOISE_MODEL_WEIGHTS = (0.06, 0.15), (0.1, 0.9)


@dataclass(frozen=True)
class Suspicion:
    """How likely each training label is to be wrong, in the order of ``view.train_nodes``.

    Attributes
    ----------
    scores : shape (n_train,)
        The estimated probability that the label is wrong.
    suggested : shape (n_train,)
        The index of the most likely other class.
    """

    scores: Floats
    suggested: Ints


def score_labels(pipeline: SiftPipeline, view: DefenderView) -> Suspicion:
    """Return the weighted geometric mean of the two estimates, for each training label."""
    labels, nodes = view.train_labels, view.train_nodes
    one_hot, chosen = pipeline.identity[labels], pipeline.choose(labels)
    coordinated = pipeline.probabilities(chosen, labels).posterior
    propagation = view.graph.propagation
    votes = (propagation - sparse.diags_array(propagation.diagonal())).tocsr()[nodes][
        :, nodes
    ] @ one_hot
    predictors = [
        left_out_cosines(chosen.points, one_hot),
        votes / (votes.sum(1, keepdims=True) + 0.1),
        *(ridge.left_out(one_hot) for ridge in pipeline.ridges),
    ]
    local = _local_posterior(np.stack(predictors), one_hot)
    flip_rates = (
        coordinated.T @ one_hot / (coordinated.sum(0)[:, None] + 1) * (1 - pipeline.identity)
    )
    weight = np.interp(flip_rates.max(0), RATES, NOISE_MODEL_WEIGHTS)[labels]
    first, second = coordinated * (1 - one_hot), local * (1 - one_hot)
    scores = first.sum(1) ** weight * second.sum(1) ** (1 - weight)
    others = first * weight[:, None] + second * (1 - weight[:, None]) - one_hot
    return Suspicion(scores, others.argmax(1))


def _local_posterior(predictors: Floats, one_hot: Floats) -> Floats:
    """Return the posterior under the weighted sum of predictors that best fits the labels."""
    likelihood = np.where(one_hot, 1 - NOISE_RATE, NOISE_RATE / (one_hot.shape[1] - 1))

    def prior_and_evidence(weights: Floats) -> tuple[Floats, Floats]:
        prior = softmax(np.tensordot(weights, predictors, 1), 1)
        return prior, (prior * likelihood).sum(1, keepdims=True)

    def cost(weights: Floats) -> tuple[float, Floats]:
        prior, evidence = prior_and_evidence(weights)
        gradient = np.tensordot(predictors, prior - prior * likelihood / evidence, 2)
        scaled = weights / WEIGHT_STD
        return scaled @ scaled / 2 - np.log(evidence).sum(), gradient + scaled / WEIGHT_STD

    prior, evidence = prior_and_evidence(minimize(cost, np.ones(len(predictors)), jac=True).x)
    return prior * likelihood / evidence
