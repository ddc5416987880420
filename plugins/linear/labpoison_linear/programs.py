"""The attacker's optimisation problems, each stated once for any solver."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from labpoison_core.arrays import Floats, Ints
from labpoison_core.data import Sparse

MARGIN = 1e-5  # By how much a rival's score must lead for a node to count as misclassified.


@dataclass(frozen=True)
class Program:
    """Minimise ``offset + costs @ x`` with ``low <= matrix @ x <= high``, ``0 <= x <= limits``."""

    costs: Floats
    matrix: Sparse
    low: Floats
    high: Floats
    limits: Floats
    integral: bool
    offset: float = 0.0


@dataclass(frozen=True)
class Offer:
    """The labellings within reach: at most `count` labels change, each to an `allowed` class."""

    labels: Ints
    allowed: NDArray[np.bool_]
    count: int

    @property
    def one_hot(self) -> Floats:
        return np.eye(self.allowed.shape[1])[self.labels]

    def decode(self, solution: Floats) -> Ints:
        """Read the labels from a solution, whose first variables are H, row by row."""
        return solution[: self.allowed.size].reshape(self.allowed.shape).argmax(1)


def cheapest_labels(support: Floats, offer: Offer) -> Ints:
    """Solve `score_program` by sorting: it separates over the rows of H (Proposition 2)."""
    rows = np.arange(len(support))
    costs = np.where(offer.allowed, support - support[rows, offer.labels, None], np.inf)
    chosen = np.argsort(costs.min(1), kind="stable")[: offer.count]
    chosen = chosen[costs.min(1)[chosen] < 0]
    labels = offer.labels.copy()
    labels[chosen] = costs[chosen].argmin(1)
    return labels


def score_program(support: Floats, offer: Offer) -> Program:
    """State the LP relaxation of Eq. 2: minimise sum(M ∘ H), the true classes' total score.

    Each row of H sums to 1, and all but `count` rows stay as they are. The constraints are
    totally unimodular, so every vertex is a labelling (Proposition 1).
    """
    size, classes = support.shape
    row_sums = sparse.kron(sparse.eye_array(size), np.ones((1, classes)))
    unchanged = sparse.csr_array(offer.one_hot.reshape(1, -1))
    return Program(
        costs=support.ravel(),
        matrix=sparse.csr_array(sparse.vstack([row_sums, unchanged])),
        low=np.r_[np.ones(size), size - offer.count],
        high=np.r_[np.ones(size), size],
        limits=np.maximum(offer.allowed, offer.one_hot).ravel(),
        integral=False,
    )


def count_correct(weights: Floats, truth: Ints, one_hot: Floats) -> int:
    """Evaluate the objective of `accuracy_program`."""
    scores = weights @ one_hot
    return int((scores.max(1) - scores[np.arange(len(truth)), truth] < MARGIN / 2).sum())


def accuracy_program(weights: Floats, truth: Ints, offer: Offer, margin: float = MARGIN) -> Program:
    """State the MILP that minimises the number of test nodes whose arg max is their `truth`.

    `weights` is Q. A binary w[t, b] claims that class b beats node t's true class y:

        Q[t] @ (H[:, b] - H[:, y]) >= margin - slack[t, b] (1 - w[t, b]),    Σ_b w[t, b] <= 1.

    The slack comes from the lowest lead that the budget allows, and claims that no labelling
    can make true are left out.
    """
    base = score_program(np.zeros(offer.allowed.shape), offer)
    classes = offer.allowed.shape[1]
    leads: list[Any] = []
    claimants, slacks = [], []
    for true, rival in np.argwhere(~np.eye(classes, dtype=bool)):
        nodes = np.flatnonzero(truth == true)
        sign = np.eye(classes)[rival] - np.eye(classes)[true]
        lowest = -_highest_lead(weights[nodes], -sign, offer)
        possible = _highest_lead(weights[nodes], sign, offer) >= margin
        leads.append(sparse.kron(weights[nodes[possible]], sparse.csr_array(sign[None]), "csr"))
        claimants.append(nodes[possible])
        slacks.append(np.maximum(margin - lowest[possible], 0))
    claimant, slack = np.concatenate(claimants), np.concatenate(slacks)
    claims = np.ones(len(slack))
    once = sparse.coo_array((claims, (claimant, np.arange(len(slack)))), (len(truth), len(slack)))
    lead = sparse.vstack(leads) @ sparse.diags_array(base.limits)
    blocks: Any = [[base.matrix, None], [lead, sparse.diags_array(-slack)], [None, once]]
    return Program(
        costs=np.r_[base.costs, -claims],
        matrix=sparse.csr_array(sparse.block_array(blocks)),
        low=np.r_[base.low, margin - slack, np.zeros(len(truth))],
        high=np.r_[base.high, np.inf * claims, np.ones(len(truth))],
        limits=np.r_[base.limits, claims],
        integral=True,
        offset=len(truth),
    )


def fewest_flips_program(weights: Floats, classes: Ints, offer: Offer, margin: float) -> Program:
    """State the MILP that changes the fewest labels so that each of `classes` loses its lead."""
    program = accuracy_program(weights, classes, offer, margin)
    costs, low = np.zeros(len(program.costs)), program.low.copy()
    costs[: offer.allowed.size] = -offer.one_hot.ravel()
    low[-len(classes) :] = 1  # Every node has a claim.
    return replace(program, costs=costs, low=low, offset=len(offer.labels))


def _highest_lead(weights: Floats, sign: Floats, offer: Offer) -> Floats:
    """Maximise ``weights @ H @ sign`` over the offer, for each row of `weights` on its own."""
    steps = np.where(offer.allowed, sign - sign[offer.labels, None], 0)
    gains = np.maximum(weights * steps.max(1), weights * steps.min(1))
    return weights @ sign[offer.labels] + np.sort(gains)[:, ::-1][:, : offer.count].sum(1)
