"""Several predictions of each label that do not use it, and the mix of them that fits best."""

import numpy as np
from scipy import sparse
from scipy.optimize import minimize
from scipy.special import expit, logit, softmax
from sklearn.preprocessing import StandardScaler

from labpoison_core import DefenderView
from labpoison_core.arrays import Floats
from labpoison_defenses.trees.aggregates import aggregates
from labpoison_defenses.trees.model import held_out_probabilities

# Gaussian priors: on each opinion's weight, each class's bias, and the logit of the noise rate.
WEIGHT_STD, BIAS_STD, NOISE_STD = 5.0, 2.0, 0.5
NOISE_RATE = 0.04
RIDGE = 30.0


def neighbour_votes(view: DefenderView, one_hot: Floats) -> tuple[Floats, Floats]:
    """Return the shares of each class among the labels 1 hop away, and among those 2 hops away."""
    propagation, nodes = view.graph.propagation, view.train_nodes
    step = (propagation - sparse.diags_array(propagation.diagonal())).tocsr()
    near = step[:, nodes] @ one_hot
    returning = step.multiply(step.T).sum(axis=1)[
        nodes, None
    ]  # A node's own label, there and back.
    far = np.maximum(step[nodes] @ near - returning * one_hot, 0)
    first, second = (votes / (votes.sum(1, keepdims=True) + 0.1) for votes in (near[nodes], far))
    return first, second


def aggregate_opinions(view: DefenderView, one_hot: Floats) -> tuple[Floats, Floats]:
    """Return the opinions of boosted trees and of a linear model on neighbourhood aggregates."""
    trees = np.log(held_out_probabilities(view) + 1e-3) / 2
    table = StandardScaler().fit_transform(aggregates(view.graph)[view.train_nodes].astype(float))
    table = np.c_[table.clip(-5, 5), np.full(len(table), 100.0)]  # A bias, almost unpenalised.
    solved = table @ np.linalg.inv(table.T @ table + RIDGE * np.eye(table.shape[1]))
    leverage = (solved * table).sum(1, keepdims=True)
    linear = (solved @ (table.T @ one_hot) - leverage * one_hot) / (1 - leverage)
    return trees, 4 * linear / np.sqrt(one_hot.var(0).sum().clip(1e-6))


class Mixture:
    """The true class is a softmax of weighted opinions and a bias, and flips are uniform.

    No weight may be negative: a prediction that leaves a label out leans away from that label,
    and so would give it away.
    """

    def __init__(self, opinions: Floats, one_hot: Floats) -> None:
        self.opinions, self.one_hot = opinions, one_hot
        count, classes = len(opinions), one_hot.shape[1]
        shares = (one_hot.sum(0) + 1) / (len(one_hot) + classes)
        self.means = np.r_[np.zeros(count), np.log(shares), logit(NOISE_RATE)]
        self.stds = np.r_[np.full(count, WEIGHT_STD), np.full(classes, BIAS_STD), NOISE_STD]

    def fit(self) -> Floats:
        """Return the probability of each true class, given the label."""
        count = len(self.opinions)
        bounds = [(0 if index < count else None, None) for index in range(len(self.means))]
        best = minimize(self.cost, self.means, jac=True, method="L-BFGS-B", bounds=bounds).x
        joint = self._prior_and_joint(best)[1]
        return joint / joint.sum(1, keepdims=True)

    def cost(self, parameters: Floats) -> tuple[float, Floats]:
        """Return the negative log posterior and its gradient."""
        prior, joint = self._prior_and_joint(parameters)
        evidence = joint.sum(1, keepdims=True)
        posterior, offsets = joint / evidence, (parameters - self.means) / self.stds
        residual, wrong = prior - posterior, len(prior) - (posterior * self.one_hot).sum()
        gradient = np.r_[
            np.tensordot(self.opinions, residual, 2),
            residual.sum(0),
            len(prior) * expit(parameters[-1]) - wrong,
        ]
        return offsets @ offsets / 2 - np.log(evidence).sum(), gradient + offsets / self.stds

    def _prior_and_joint(self, parameters: Floats) -> tuple[Floats, Floats]:
        count, rate = len(self.opinions), expit(parameters[-1])
        logits = np.tensordot(parameters[:count], self.opinions, 1) + parameters[count:-1]
        prior = softmax(logits, 1)
        return prior, prior * np.where(self.one_hot, 1 - rate, rate / (prior.shape[1] - 1))
