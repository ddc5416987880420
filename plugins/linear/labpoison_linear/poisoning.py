"""From an attacker's view to flips, through the surrogate and a solver."""

import math
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.random import Generator

from labpoison_core import AttackerView, DefenderView, Flips, LabpoisonError, flip_by_pairs
from labpoison_core.arrays import Floats, Ints
from labpoison_core.node import Pair
from labpoison_linear.attacks import LinearAttack
from labpoison_linear.kernels import KERNELS
from labpoison_linear.programs import (
    Offer,
    accuracy_program,
    cheapest_labels,
    count_correct,
    score_program,
)
from labpoison_linear.ridge import Ridge
from labpoison_linear.solvers import SOLVERS
from labpoison_linear.targets import allowed_targets


def surrogate(attack: LinearAttack, view: DefenderView) -> Ridge:
    cut = {"rank": attack.rank} if attack.rank else {}
    kernel = KERNELS[attack.kernel](view.graph, view.train_nodes, **cut)
    if attack.ridge:
        return Ridge(kernel, attack.ridge)
    return Ridge.validated(kernel, np.eye(view.num_classes)[view.train_labels])


class Poisoner:
    """One run of a linear attack."""

    def __init__(self, attack: LinearAttack, view: AttackerView) -> None:
        self.attack, self.view = attack, view
        self.one_hot = np.eye(view.num_classes)
        self.ridge = surrogate(attack, view.for_training())
        self.support = self.ridge.support(view.test_nodes, view.test_labels, view.num_classes)
        self.details: dict[str, Any] = {"ridge": float(self.ridge.strength)}

    @cached_property
    def weights(self) -> Floats:
        return self.ridge.weights(self.view.test_nodes)

    def flips(self, budget: int, rng: Generator) -> Flips:
        view, rule = self.view, self.attack.targeting
        if rule == "pairs":
            flips = flip_by_pairs(view, budget, self._swap)
        else:
            allowed = allowed_targets(rule, view, self.ridge.kernel, rng)
            flips = view.flips_to(self._solve(Offer(view.train_labels, allowed, budget)))
        return replace(flips, details=self.details)

    def _swap(self, pair: Pair, count: int) -> Ints:
        allowed = np.zeros(self.support.shape, bool)
        allowed[pair.rows, pair.targets] = True
        labels = self._solve(Offer(pair.labels, allowed, count))
        return np.flatnonzero(labels[pair.rows] == pair.targets)

    def _solve(self, offer: Offer) -> Ints:
        if self.attack.objective == "accuracy":
            return self._minimize_accuracy(offer)
        if self.attack.solver in (None, "sort"):
            return cheapest_labels(self.support, offer)
        solve = SOLVERS[str(self.attack.solver)]
        point = solve(score_program(self.support, offer), self.attack.time_limit).point
        if point is None:
            raise LabpoisonError("The linear program ran out of time. Raise time_limit.")
        return offer.decode(point)

    def _minimize_accuracy(self, offer: Offer) -> Ints:
        """Return the solver's labels or, if time ran out on worse ones, the closed form's."""
        truth = self.view.test_labels
        solve = SOLVERS[self.attack.solver or "highs"]
        solution = solve(accuracy_program(self.weights, truth, offer), self.attack.time_limit)
        found = [] if solution.point is None else [offer.decode(solution.point)]
        found.append(cheapest_labels(self.support, offer))
        correct = [count_correct(self.weights, truth, self.one_hot[labels]) for labels in found]
        gap = max(0, min(correct) - math.ceil(max(0, solution.bound - 1e-6))) / len(truth)
        self.details["surrogate_accuracy"] = min(correct) / len(truth)
        self.details["gap"] = max(gap, self.details.get("gap", 0.0))
        return found[int(np.argmin(correct))]
