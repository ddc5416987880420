"""The linear-surrogate attacks and their settings (Lingam et al. 2024, section 4.1)."""

from __future__ import annotations

from typing import TYPE_CHECKING, ClassVar, Literal, Protocol

import numpy as np
from numpy.random import Generator

from labpoison_core import (
    Attack,
    AttackerView,
    Count,
    DefenderView,
    Flips,
    LabpoisonError,
    Positive,
    ProblemSize,
)
from labpoison_core.arrays import Ints

if TYPE_CHECKING:
    from labpoison_linear.influence import Influence
    from labpoison_linear.ridge import Ridge

Objective = Literal["score", "accuracy"]
Solver = Literal["sort", "greedy", "highs", "mosek"]

MAX_KERNEL_ENTRIES = 200_000_000
MAX_EXACT_RANK = 10_000
MAX_PROGRAM_ENTRIES = 20_000_000


def check_kernel_size(name: str, problem: ProblemSize, kernel: str = "ntk") -> None:
    """Raise `LabpoisonError` if the kernel is too large. `name` is what the user typed."""
    if kernel == "sgc" and min(problem.labeled, problem.features) > MAX_EXACT_RANK:
        raise LabpoisonError(
            f"'{name}' needs at most {MAX_EXACT_RANK:,} labels or at most that many features. "
            "Lower --labeled or, for an attack, set rank=256."
        )
    if kernel == "ntk" and (entries := problem.size * problem.labeled) > MAX_KERNEL_ENTRIES:
        alternative = f", or use {name.replace('ntk', 'sgc')}" if "ntk" in name else ""
        raise LabpoisonError(
            f"'{name}' needs nodes x labelled = {entries:,} kernel entries, but the limit "
            f"is {MAX_KERNEL_ENTRIES:,}. Lower --labeled{alternative}."
        )


class ScoresInfluence(Protocol):
    """Protocol of a method that counts the predictions that each single flip changes.

    `SGC` and the other linear attacks implement it.
    """

    def influence(self, view: DefenderView, nodes: Ints) -> Influence:
        """Score each training label by its effect on the predictions of some nodes.

        Parameters
        ----------
        view
            The graph and the training labels.
        nodes : shape (n_nodes,)
            The nodes whose predictions are counted.

        Returns
        -------
        Influence
            Arrays with one entry for each of ``view.train_nodes``.
        """


class LinearAttack(Attack):
    """Base class of the attacks on a ridge regression surrogate.

    By default they choose the flips that minimise the total score of the test nodes' true classes.
    A flip that does not lower that score is not made, so they may use less than the budget.

    Attributes
    ----------
    ridge : float or None
        L2 regularisation strength of the surrogate. By default, the power of ten from 1e-3 to 1e3
        with the best leave-one-out accuracy on the training labels.
    objective : str
        ``score`` is the linear objective of Eq. 2. ``accuracy`` is the number of correct
        predictions, a mixed-integer program; its result reports the optimality ``gap``.
    solver : str or None
        By default ``sort`` (the closed-form solution) for ``score``, and ``highs`` for
        ``accuracy``, which starts from the result of ``greedy``. ``mosek`` needs a licence.
    time_limit : float
        Maximum seconds for each call of HiGHS or MOSEK.
    rank : int or None
        Number of principal components of the propagated features to keep; by default all. Only
        for the sgc attacks.
    """

    kernel: ClassVar[str]
    ridge: Positive | None = None
    objective: Objective = "score"
    solver: Solver | None = None
    time_limit: Positive = 60.0
    rank: Count | None = None

    def check(self, problem: ProblemSize) -> None:
        if not self.rank:
            check_kernel_size(self.name, problem, self.kernel)
        elif self.kernel == "ntk":
            raise LabpoisonError(f"'{self.name}' does not support rank. Only the sgc attacks do.")
        if (self.objective, self.solver) in (("accuracy", "sort"), ("score", "greedy")):
            raise LabpoisonError(
                f"solver={self.solver} cannot solve objective={self.objective}. Use solver=highs."
            )
        if self.objective == "accuracy":
            entries = problem.size * problem.labeled
            entries *= 1 if self.solver == "greedy" else 2 * (problem.classes - 1)
            if entries > MAX_PROGRAM_ENTRIES:
                raise LabpoisonError(
                    f"objective=accuracy needs up to {entries:,} coefficients here, but the limit "
                    f"is {MAX_PROGRAM_ENTRIES:,}. Use max-error, or sgc with objective=score."
                )
        if self.solver == "mosek":
            from labpoison_linear.solvers import check_mosek

            check_mosek()

    @property
    def target_rule(self) -> str:
        """Which classes a label may become: any, pairs, margin, random or binary+."""
        return "any"

    def propose(self, view: AttackerView, flips: int, rng: Generator) -> Flips:
        from labpoison_linear.poisoning import FlipOptimizer

        optimizer = FlipOptimizer(
            view,
            self._surrogate(view.for_training()),
            objective=self.objective,
            solver=self.solver,
            time_limit=self.time_limit,
        )
        return optimizer.optimize(flips, self.target_rule, rng)

    def influence(self, view: DefenderView, nodes: Ints) -> Influence:
        """Count the predictions of the surrogate that each single flip can change.

        Parameters
        ----------
        view
            The graph and the training labels.
        nodes : shape (n_nodes,)
            The nodes whose predictions are counted.

        Returns
        -------
        Influence
            Arrays with one entry for each of ``view.train_nodes``.
        """
        from labpoison_linear.influence import influence

        one_hot = np.eye(view.num_classes)[view.train_labels]
        return influence(self._surrogate(view), one_hot, view.train_nodes, nodes)

    def _surrogate(self, view: DefenderView) -> Ridge:
        from labpoison_linear.kernels import KERNELS
        from labpoison_linear.ridge import Ridge

        options = {"rank": self.rank} if self.rank else {}
        kernel = KERNELS[self.kernel](view.graph, view.train_nodes, **options)
        if self.ridge:
            return Ridge(kernel, self.ridge)
        return Ridge.cross_validated(kernel, np.eye(view.num_classes)[view.train_labels])


class _FixedTargetAttack(LinearAttack):
    """A linear attack in which the new class of each label is fixed before the search.

    Attributes
    ----------
    target : str
        The new class: the most probable wrong class (``margin``), a random one (``random``), or
        its partner when classes are paired by size, 1st with 2nd, 3rd with 4th (``binary+``).
    """

    target: Literal["margin", "random", "binary+"] = "margin"

    @property
    def target_rule(self) -> str:
        return self.target


class _BinaryAttack(LinearAttack):
    @property
    def target_rule(self) -> str:
        return "pairs"


class SGC(LinearAttack):
    """Optimal flips, to any class, against a linearised GCN.

    The surrogate is ridge regression on the features propagated over two hops (SGC).
    The settings are those of `LinearAttack`.

    Examples
    --------
    >>> from labpoison_core import poison
    >>> poison("demo:nodes=120,classes=3,features=30", attack=SGC(), flips=3).flips
    3
    """

    name, kernel = "sgc", "sgc"


class SGCGreedy(LinearAttack):
    """Greedy flips, to any class, that make most predictions of a linearised GCN wrong.

    It is `SGC` on the 0-1 loss, with a greedy search in place of the mixed-integer program.
    The settings are those of `LinearAttack`.
    """

    name, kernel = "sgc-greedy", "sgc"
    objective: Objective = "accuracy"
    solver: Solver | None = "greedy"


class SGCFix(_FixedTargetAttack):
    """Optimal flips, each to a fixed wrong class, against a linearised GCN.

    The surrogate is ridge regression on the features propagated over two hops (SGC).
    The settings are `target`, which fixes the new classes, and those of `LinearAttack`.
    """

    name, kernel = "sgc-fix", "sgc"


class SGCBin(_BinaryAttack):
    """Optimal swaps between the two largest classes, against a linearised GCN.

    The surrogate is ridge regression on the features propagated over two hops (SGC).
    If budget remains, the attack continues with the next two classes. The settings are those of
    `LinearAttack`.

    Examples
    --------
    >>> from labpoison_core import poison
    >>> poison("demo:nodes=120,classes=3,features=30", attack=SGCBin(), flips=3).flips
    3
    """

    name, kernel = "sgc-bin", "sgc"


class NTK(LinearAttack):
    """Optimal flips, to any class, against an infinitely wide GCN.

    The surrogate is kernel ridge regression with the neural tangent kernel of a two-layer GCN.
    The settings are those of `LinearAttack`.
    """

    name, kernel = "ntk", "ntk"


class NTKFix(_FixedTargetAttack):
    """Optimal flips, each to a fixed wrong class, against an infinitely wide GCN.

    The surrogate is kernel ridge regression with the neural tangent kernel of a two-layer GCN.
    The settings are `target`, which fixes the new classes, and those of `LinearAttack`.
    """

    name, kernel = "ntk-fix", "ntk"


class NTKBin(_BinaryAttack):
    """Optimal swaps between the two largest classes, against an infinitely wide GCN.

    The surrogate is kernel ridge regression with the neural tangent kernel of a two-layer GCN.
    If budget remains, the attack continues with the next two classes. The settings are those of
    `LinearAttack`.
    """

    name, kernel = "ntk-bin", "ntk"
