"""The fewest flips that change some nodes' predictions on the surrogate of `max-error`."""

from dataclasses import replace
from typing import Any

import numpy as np
import torch
from numpy.random import Generator

from labpoison_core import (
    Attack,
    AttackerView,
    Faithful,
    Flips,
    Job,
    LabpoisonError,
    NonNegative,
    Positive,
    ProblemSize,
)
from labpoison_core.arrays import Floats
from labpoison_linear.attacks import check_kernel_size
from labpoison_linear.max_error import MaxError
from labpoison_linear.max_error.surrogate import DRAWS, blended_kernel, fit_random_halves
from labpoison_linear.programs import MARGIN, FlipConstraints, fewest_flips_program
from labpoison_linear.solvers import solve_highs

OUT_OF_REACH = "No flips change its prediction by this margin. Lower --margin."


class Targeted(Attack):
    """Find the fewest flips that change the surrogate's prediction on every target node.

    Targets that no flips can change are left out.

    Attributes
    ----------
    nodes : tuple of int
        The target nodes, as row indices of the graph.
    margin : float
        By how much another class must score higher than the original prediction.
    time_limit : float
        Maximum seconds for the solver.
    """

    name = "targeted"
    nodes: tuple[int, ...]
    margin: NonNegative = 0.0
    time_limit: Positive = 60.0

    def check(self, problem: ProblemSize) -> None:
        check_kernel_size("target", problem)

    def propose(self, view: AttackerView, flips: int, rng: Generator) -> Flips:
        weights, one_hot = self.weights(view, rng), np.eye(view.num_classes)
        # Flipping every label moves a margin to the sum of their absolute weights, and no further.
        margin = max(self.margin, MARGIN)
        is_reachable = np.abs(weights).sum(1) >= margin
        weights = weights[is_reachable]
        if not len(weights):
            raise LabpoisonError(OUT_OF_REACH)
        constraints = FlipConstraints(view.train_labels, one_hot[view.train_labels] == 0, flips)
        before = (weights @ constraints.one_hot).argmax(1)
        program = fewest_flips_program(weights, before, constraints, margin)
        solution = solve_highs(program, self.time_limit)
        if solution.bound == np.inf:
            raise LabpoisonError(
                "No flips change all these predictions by this margin. "
                "Lower --margin, or give --each."
            )
        if solution.point is None:
            raise LabpoisonError("The solver found no flips in time. Raise --time-limit.")
        labels = constraints.decode(solution.point)
        found = view.flips_to(labels)
        details = {
            "nodes": np.array(self.nodes)[is_reachable].tolist(),
            "surrogate_before": before.tolist(),
            "surrogate_after": (weights @ one_hot[labels]).argmax(1).tolist(),
            "proven_fewest": bool(solution.bound > len(found) - 1 + 1e-6),
        }
        return Flips(found.nodes, found.labels, details)

    def weights(self, view: AttackerView, rng: Generator) -> Floats:
        """Return Q: the surrogate's scores at `nodes`, averaged over halves, are Q H."""
        kernel = blended_kernel(view)
        rows = kernel[list(self.nodes)]
        total = torch.zeros_like(rows)
        for half, inverse in fit_random_halves(view, kernel, MaxError.ridge, rng):
            total[:, half] += rows[:, half] @ inverse
        return total.double().numpy() / DRAWS


class Watching(Faithful):
    """The faithful protocol, which also keeps the predictions for some `nodes`."""

    name, is_default = "target", False
    nodes: tuple[int, ...]

    @property
    def label(self) -> str:
        return self.name

    def fit_job(self, *arguments: Any) -> Job:
        job = super().fit_job(*arguments)
        return replace(job, arguments={**job.arguments, "watched": self.nodes})
