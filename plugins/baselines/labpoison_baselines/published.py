"""The attacks that came before Lingam et al.: LP, LafAK and maximum gradient."""

from __future__ import annotations

from abc import abstractmethod
from typing import TYPE_CHECKING, Literal

import numpy as np
from numpy.random import Generator

from labpoison_core import (
    Attack,
    AttackerView,
    Count,
    Flips,
    LabpoisonError,
    Positive,
    ProblemSize,
    flip_by_pairs,
)
from labpoison_core.arrays import Ints
from labpoison_core.node import Pair

if TYPE_CHECKING:
    from labpoison_baselines.relaxed import BinaryProblem
    from labpoison_core import Graph

MAX_KERNEL_ENTRIES = 1_000_000_000


class _Pairwise(Attack):
    """An attack on two classes, extended to the next pairs while budget is left."""

    @abstractmethod
    def choose(self, graph: Graph, problem: BinaryProblem, count: int, rng: Generator) -> Ints:
        """Return up to `count` positions in ``problem.labeled``."""

    def width(self, problem: ProblemSize) -> int:
        """How many numbers are held for each node."""
        return problem.labeled

    def check(self, problem: ProblemSize) -> None:
        if (entries := problem.size * self.width(problem)) > MAX_KERNEL_ENTRIES:
            raise LabpoisonError(
                f"'{self.name}' needs up to {entries:,} kernel entries here, and the "
                f"limit is {MAX_KERNEL_ENTRIES:,}. Lower --labeled, or use sgc-bin."
            )

    def propose(self, view: AttackerView, flips: int, rng: Generator) -> Flips:
        from labpoison_baselines.relaxed import BinaryProblem

        def choose(pair: Pair, count: int) -> Ints:
            problem = BinaryProblem.of(view, pair)
            if not len(problem.test):
                return pair.rows[:0]
            return self.choose(view.graph, problem, count, rng)

        return flip_by_pairs(view, flips, choose)


class LP(_Pairwise):
    """Swaps that mislead label propagation on the features (Liu et al. 2019)."""

    name = "lp"
    gamma: Positive = 0.1
    steps: Count = 1500

    def choose(self, graph: Graph, problem: BinaryProblem, count: int, rng: Generator) -> Ints:
        from labpoison_baselines.relaxed import lp_flips

        return lp_flips(graph, problem, count, rng, gamma=self.gamma, steps=self.steps)


class LafAK(_Pairwise):
    """Swaps that mislead a linearised GCN, by gradient descent (LafAK; Zhang et al. 2020)."""

    name = "lfk"
    ridge: Positive = 0.005
    steps: Count = 100

    def width(self, problem: ProblemSize) -> int:
        return min(problem.labeled, problem.features)

    def choose(self, graph: Graph, problem: BinaryProblem, count: int, rng: Generator) -> Ints:
        from labpoison_baselines.relaxed import lafak_flips

        return lafak_flips(graph, problem, count, rng, ridge=self.ridge, steps=self.steps)


class MaximumGradient(Attack):
    """Give the labels of largest propagation gradient the last false class (Liu et al. 2022).

    The gradient is that of ‖P H - R‖², where P is the `propagator`, H the labels, and R the
    test labels or what the `reference` propagator makes of the clean labels.
    """

    name = "mg"
    propagator: Literal["similarity", "power", "pagerank"] = "similarity"
    reference: Literal["similarity", "power", "pagerank", "labels"] = "power"
    gamma: Positive = 0.1

    def check(self, problem: ProblemSize) -> None:
        if self.propagator == self.reference:
            raise LabpoisonError("mg has no gradient if its reference is its own propagator.")

    def propose(self, view: AttackerView, flips: int, rng: Generator) -> Flips:
        from labpoison_baselines.propagators import propagator

        where = (view.graph, view.train_nodes, view.test_nodes, self.gamma)
        spread, one_hot = propagator(self.propagator, *where), np.eye(view.num_classes)
        if self.reference == "labels":
            reference = one_hot[view.test_labels]
        else:
            reference = propagator(self.reference, *where) @ one_hot[view.train_labels]
        labels, last = view.train_labels, view.num_classes - 1
        for _ in range(2):
            gradient = spread.T @ (spread @ one_hot[labels] - reference)
            rows = np.argsort(gradient[np.arange(len(labels)), labels], kind="stable")[:flips]
            labels = view.train_labels.copy()
            labels[rows] = last - (labels[rows] == last)
        return view.flips_to(labels)
