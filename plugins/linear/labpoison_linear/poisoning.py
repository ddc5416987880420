"""From an attacker's view to flips, through the surrogate."""

import numpy as np
from numpy.random import Generator

from labpoison_core import AttackerView, Flips, Floats, Ints, flip_by_pairs
from labpoison_linear.attacks import LinearAttack
from labpoison_linear.kernels import sgc_kernel
from labpoison_linear.ridge import Ridge


def propose(attack: LinearAttack, view: AttackerView, flips: int, rng: Generator) -> Flips:
    one_hot = np.eye(view.num_classes)[view.train_labels]
    kernel = sgc_kernel(view.graph, view.train_nodes)
    ridge = Ridge(kernel, attack.ridge) if attack.ridge else Ridge.validated(kernel, one_hot)
    support = ridge.support(view.test_nodes, view.test_labels, view.num_classes)
    costs = support - (support * one_hot).sum(axis=1, keepdims=True)
    if attack.targeting == "pairs":
        return flip_by_pairs(view, flips, lambda p, k: _cheapest(costs[p.rows, p.targets], k))
    preference = ridge.scores(one_hot)[view.train_nodes] if attack.targeting == "margin" else -costs
    targets = np.where(one_hot, -np.inf, preference).argmax(1)
    rows = _cheapest(costs[np.arange(len(costs)), targets], flips)
    return Flips(view.train_nodes[rows], targets[rows])


def _cheapest(costs: Floats, count: int) -> Ints:
    rows = np.argsort(costs, kind="stable")[:count]
    return rows[costs[rows] < 0]
