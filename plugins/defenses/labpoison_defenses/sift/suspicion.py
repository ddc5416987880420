"""Score each label by two opinions: one finds coordinated flips, the other scattered ones.

The noise model is not outvoted where flips are the local majority, but it sees a class as one
point. A label's neighbours, in the graph and in each embedding, draw finer borders.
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
from labpoison_defenses.sift.sifter import Sifter

SCATTERED = 0.05  # The share of wrong labels that the local opinion assumes.
SPREAD = 5.0  # A Gaussian prior on the weight of each witness.
RATES, SAY = (0.06, 0.15), (0.1, 0.9)  # The noise model's say, by the rate from one other class.


@dataclass(frozen=True)
class Suspicion:
    """For each label, the probability that it is wrong, and the likeliest other class."""

    scores: Floats
    suggested: Ints


def suspect(sifter: Sifter, view: DefenderView) -> Suspicion:
    labels, nodes = view.train_labels, view.train_nodes
    one_hot, chosen = sifter.identity[labels], sifter.choose(labels)
    coordinated = sifter.beliefs(chosen, labels).posterior
    spread = view.graph.propagation
    votes = (spread - sparse.diags_array(spread.diagonal())).tocsr()[nodes][:, nodes] @ one_hot
    witnesses = [
        left_out_cosines(chosen.points, one_hot),
        votes / (votes.sum(1, keepdims=True) + 0.1),
        *(ridge.left_out(one_hot) for ridge in sifter.ridges),
    ]
    local = _pooled(np.stack(witnesses), one_hot)
    flows = coordinated.T @ one_hot / (coordinated.sum(0)[:, None] + 1) * (1 - sifter.identity)
    say = np.interp(flows.max(0), RATES, SAY)[labels]
    first, second = coordinated * (1 - one_hot), local * (1 - one_hot)
    scores = first.sum(1) ** say * second.sum(1) ** (1 - say)
    others = first * say[:, None] + second * (1 - say[:, None]) - one_hot
    return Suspicion(scores, others.argmax(1))


def _pooled(witnesses: Floats, one_hot: Floats) -> Floats:
    """Return the posterior under the weighted sum of witnesses that best fits the labels."""
    likelihood = np.where(one_hot, 1 - SCATTERED, SCATTERED / (one_hot.shape[1] - 1))

    def explain(weights: Floats) -> tuple[Floats, Floats]:
        prior = softmax(np.tensordot(weights, witnesses, 1), 1)
        return prior, (prior * likelihood).sum(1, keepdims=True)

    def cost(weights: Floats) -> tuple[float, Floats]:
        prior, evidence = explain(weights)
        slope = np.tensordot(witnesses, prior - prior * likelihood / evidence, 2)
        scaled = weights / SPREAD
        return scaled @ scaled / 2 - np.log(evidence).sum(), slope + scaled / SPREAD

    prior, evidence = explain(minimize(cost, np.ones(len(witnesses)), jac=True).x)
    return prior * likelihood / evidence
