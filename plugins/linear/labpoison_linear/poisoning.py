"""Choose the flips of a linear attack, given its surrogate and a solver."""

import math
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.random import Generator

from labpoison_core import AttackerView, Flips, LabpoisonError, flip_by_pairs
from labpoison_core.arrays import Floats, Ints
from labpoison_core.node import Pair
from labpoison_linear.greedy import greedy_labelings
from labpoison_linear.programs import (
    FlipConstraints,
    accuracy_program,
    count_correct,
    score_program,
    solve_by_sorting,
)
from labpoison_linear.ridge import Ridge
from labpoison_linear.solvers import SOLVERS
from labpoison_linear.targets import allowed_targets


class FlipOptimizer:
    """Finds the best flips against `ridge`. The keywords are the settings of `LinearAttack`."""

    def __init__(
        self,
        view: AttackerView,
        ridge: Ridge,
        *,
        objective: str,
        solver: str | None,
        time_limit: float,
    ) -> None:
        self.view, self.ridge = view, ridge
        self.objective, self.solver, self.time_limit = objective, solver, time_limit
        self.one_hot = np.eye(view.num_classes)
        self.contributions = self.ridge.label_contributions(
            view.test_nodes, view.test_labels, view.num_classes
        )
        self.details: dict[str, Any] = {"ridge": float(self.ridge.strength)}

    @cached_property
    def weights(self) -> Floats:
        return self.ridge.weights(self.view.test_nodes)

    def optimize(self, count: int, rule: str, rng: Generator) -> Flips:
        """Return at most `count` flips, to the classes that `rule` allows."""
        view = self.view
        if rule == "pairs":
            flips = flip_by_pairs(view, count, self._swap)
        else:
            allowed = allowed_targets(rule, view, self.ridge.kernel, rng)
            flips = view.flips_to(self._solve(FlipConstraints(view.train_labels, allowed, count)))
        return replace(flips, details=self.details)

    def _swap(self, pair: Pair, count: int) -> Ints:
        allowed = np.zeros(self.contributions.shape, bool)
        allowed[pair.rows, pair.targets] = True
        labels = self._solve(FlipConstraints(pair.labels, allowed, count))
        return np.flatnonzero(labels[pair.rows] == pair.targets)

    def _solve(self, constraints: FlipConstraints) -> Ints:
        if self.objective == "accuracy":
            return self._minimize_accuracy(constraints)
        if self.solver is None or self.solver == "sort":
            return solve_by_sorting(self.contributions, constraints)
        solve = SOLVERS[self.solver]
        point = solve(score_program(self.contributions, constraints), self.time_limit).point
        if point is None:
            raise LabpoisonError("The linear program ran out of time. Raise time_limit.")
        return constraints.decode(point)

    def _minimize_accuracy(self, constraints: FlipConstraints) -> Ints:
        """Search greedily and then, unless that is all that is asked, solve the MILP from there."""
        weights, truth = self.weights, self.view.test_labels

        def correct(labels: Ints) -> int:
            return count_correct(weights, truth, self.one_hot[labels])

        by_sorting = solve_by_sorting(self.contributions, constraints)
        best = min([*greedy_labelings(weights, truth, constraints), by_sorting], key=correct)
        if self.solver != "greedy":
            program = accuracy_program(weights, truth, constraints, start=best)
            solution = SOLVERS[self.solver or "highs"](program, self.time_limit)
            if solution.point is not None:
                best = min(constraints.decode(solution.point), best, key=correct)
            gap = max(0, correct(best) - math.ceil(max(0, solution.bound - 1e-6))) / len(truth)
            self.details["gap"] = max(gap, self.details.get("gap", 0.0))
        self.details["surrogate_accuracy"] = correct(best) / len(truth)
        return best
