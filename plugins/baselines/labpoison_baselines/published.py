"""Attacks published before Lingam et al. (2024): LP, LafAK and maximum gradient."""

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
    """An attack on two classes, repeated on the next pair of classes while budget remains."""

    @abstractmethod
    def choose(self, graph: Graph, problem: BinaryProblem, count: int, rng: Generator) -> Ints:
        """Return up to `count` positions in ``problem.labeled``."""

    def entries_per_node(self, problem: ProblemSize) -> int:
        """Return the number of kernel entries stored for each node."""
        return problem.labeled

    def check(self, problem: ProblemSize) -> None:
        if (entries := problem.size * self.entries_per_node(problem)) > MAX_KERNEL_ENTRIES:
            raise LabpoisonError(
                f"'{self.name}' needs up to {entries:,} kernel entries for this dataset, but the "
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
    """Swap labels to mislead label propagation on feature similarity (Liu et al. 2019).

    It learns a flip probability for each label of the two largest classes by gradient descent,
    then continues with the next two classes if budget remains. Only labels with a probability
    above 0.5 are flipped, so it may use less than the budget.

    Attributes
    ----------
    gamma : float
        Coefficient of the RBF similarity exp(-gamma ‖x_i - x_j‖²), on features of unit length.
    steps : int
        Number of gradient steps for each pair of classes.
    """

    name = "lp"
    gamma: Positive = 0.1
    steps: Count = 1500

    def choose(self, graph: Graph, problem: BinaryProblem, count: int, rng: Generator) -> Ints:
        from labpoison_baselines.relaxed import lp_flips

        return lp_flips(graph, problem, count, rng, gamma=self.gamma, steps=self.steps)


class LafAK(_Pairwise):
    """Swap labels to mislead a linearised GCN, by gradient descent (LafAK; Zhang et al. 2020).

    It learns a flip probability for each label of the two largest classes, then continues with
    the next two classes if budget remains. Only labels with a probability above 0.5 are flipped,
    so it may use less than the budget.

    Attributes
    ----------
    ridge : float
        L2 regularisation strength of the linearised GCN.
    steps : int
        Number of gradient steps for each pair of classes.
    """

    name = "lfk"
    ridge: Positive = 0.005
    steps: Count = 100

    def entries_per_node(self, problem: ProblemSize) -> int:
        return min(problem.labeled, problem.features)

    def choose(self, graph: Graph, problem: BinaryProblem, count: int, rng: Generator) -> Ints:
        from labpoison_baselines.relaxed import lafak_flips

        return lafak_flips(graph, problem, count, rng, ridge=self.ridge, steps=self.steps)


class MaximumGradient(Attack):
    """Flip the labels with the largest label propagation gradient (Liu et al. 2022).

    The gradient is that of ‖P H - R‖² with respect to the one-hot labels H, where P is the
    `propagator` and R the `reference`. Each selected label becomes the last class, or the class
    before it if it is already the last.

    Attributes
    ----------
    propagator : str
        How labels reach the test nodes: ``similarity`` (label propagation on feature similarity),
        ``power`` (10 hops of the normalised adjacency) or ``pagerank`` (personalised PageRank).
    reference : str
        The scores R: another propagator applied to the clean labels, or ``labels`` for the test
        labels. It must differ from `propagator`.
    gamma : float
        Coefficient of the RBF similarity exp(-gamma ‖x_i - x_j‖²), on features of unit length.

    Examples
    --------
    >>> from labpoison_core import poison
    >>> poison("demo:nodes=120,classes=3,features=30", attack=MaximumGradient(), flips=3).flips
    3
    """

    name = "mg"
    propagator: Literal["similarity", "power", "pagerank"] = "similarity"
    reference: Literal["similarity", "power", "pagerank", "labels"] = "power"
    gamma: Positive = 0.1

    def check(self, problem: ProblemSize) -> None:
        if self.propagator == self.reference:
            raise LabpoisonError(
                f"'{self.name}' has no gradient when propagator and reference are both "
                f"'{self.propagator}'. Change one of them."
            )

    def propose(self, view: AttackerView, flips: int, rng: Generator) -> Flips:
        from labpoison_baselines.propagators import propagator

        arguments = (view.graph, view.train_nodes, view.test_nodes, self.gamma)
        operator, one_hot = propagator(self.propagator, *arguments), np.eye(view.num_classes)
        if self.reference == "labels":
            reference = one_hot[view.test_labels]
        else:
            reference = propagator(self.reference, *arguments) @ one_hot[view.train_labels]
        labels, last = view.train_labels, view.num_classes - 1
        for _ in range(2):
            gradient = operator.T @ (operator @ one_hot[labels] - reference)
            rows = np.argsort(gradient[np.arange(len(labels)), labels], kind="stable")[:flips]
            labels = view.train_labels.copy()
            labels[rows] = np.where(labels[rows] == last, last - 1, last)
        return view.flips_to(labels)
