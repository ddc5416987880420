"""The settings of the linear-surrogate attacks (Lingam et al. 2024, section 4.1)."""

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

MAX_KERNEL_ENTRIES = 200_000_000
MAX_EXACT_RANK = 10_000
MAX_PROGRAM_ENTRIES = 20_000_000


def check_kernel_size(name: str, problem: ProblemSize, kernel: str = "ntk") -> None:
    if kernel == "sgc" and min(problem.labeled, problem.features) > MAX_EXACT_RANK:
        raise LabpoisonError(
            f"'{name}' needs labels or features to number at most {MAX_EXACT_RANK:,}. "
            "Lower --labeled, or give an attack rank=256."
        )
    if kernel == "ntk" and (entries := problem.size * problem.labeled) > MAX_KERNEL_ENTRIES:
        raise LabpoisonError(
            f"'{name}' needs nodes x labelled = {entries:,} kernel entries, and the limit "
            f"is {MAX_KERNEL_ENTRIES:,}. Lower --labeled, or use sgc in place of ntk."
        )


class ScoresInfluence(Protocol):
    """A method that can count the predictions that each single flip changes."""

    def influence(self, view: DefenderView, nodes: Ints) -> Influence:
        """Score each training label of `view` by its effect on the predictions of `nodes`."""


class LinearAttack(Attack):
    """Makes the flips that most lower the true classes' scores under a ridge surrogate.

    A flip that would not lower them is not made, so some of the budget may stay unspent.

    Attributes
    ----------
    ridge
        The surrogate's λ. By default, the power of ten from 1e-3 to 1e3 with the best
        leave-one-out accuracy on the training labels.
    objective
        ``score`` is the linear objective of Eq. 2. ``accuracy`` counts correct arg maxes: a
        MILP, whose row reports the ``gap`` left to the proven bound after `time_limit` seconds.
    solver
        By default ``sort``, the closed form, for ``score``, and ``highs`` for ``accuracy``.
    rank
        Keep only this many principal directions of SGC's features. By default all.
    """

    kernel: ClassVar[str]
    ridge: Positive | None = None
    objective: Literal["score", "accuracy"] = "score"
    solver: Literal["sort", "highs", "mosek"] | None = None
    time_limit: Positive = 60.0
    rank: Count | None = None

    def check(self, problem: ProblemSize) -> None:
        if not self.rank:
            check_kernel_size(self.name, problem, self.kernel)
        elif self.kernel == "ntk":
            raise LabpoisonError("Only the sgc attacks take a rank.")
        if self.objective == "accuracy":
            if self.solver == "sort":
                raise LabpoisonError("Sorting cannot solve objective=accuracy. Use solver=highs.")
            entries = 2 * problem.size * problem.labeled * (problem.classes - 1)
            if entries > MAX_PROGRAM_ENTRIES:
                raise LabpoisonError(
                    f"objective=accuracy needs up to {entries:,} coefficients here, and the limit "
                    f"is {MAX_PROGRAM_ENTRIES:,}. Use objective=score."
                )
        if self.solver == "mosek":
            from labpoison_linear.solvers import check_mosek

            check_mosek()

    @property
    def targeting(self) -> str:
        """The rule for which classes a label may become."""
        return "any"

    def propose(self, view: AttackerView, flips: int, rng: Generator) -> Flips:
        from labpoison_linear.poisoning import Poisoner

        return Poisoner(self, view).flips(flips, rng)

    def influence(self, view: DefenderView, nodes: Ints) -> Influence:
        """Count the surrogate's predictions among `nodes` that each single flip can change."""
        from labpoison_linear.influence import influence
        from labpoison_linear.poisoning import surrogate

        one_hot = np.eye(view.num_classes)[view.train_labels]
        return influence(surrogate(self, view), one_hot, view.train_nodes, nodes)


class _Fixed(LinearAttack):
    """Presets each label's target: its likeliest false class, a random one, or for binary+ the
    neighbouring class in the ranking by size (1 with 2, 3 with 4, and so on).
    """

    target: Literal["margin", "random", "binary+"] = "margin"

    @property
    def targeting(self) -> str:
        return self.target


class _Binary(LinearAttack):
    @property
    def targeting(self) -> str:
        return "pairs"


class SGC(LinearAttack):
    """The optimal flips, to any class, against a linearised GCN."""

    name, kernel = "sgc", "sgc"


class SGCFix(_Fixed):
    """The optimal flips, each to a preset false class, against a linearised GCN."""

    name, kernel = "sgc-fix", "sgc"


class SGCBin(_Binary):
    """The optimal swaps between the two largest classes, against a linearised GCN."""

    name, kernel = "sgc-bin", "sgc"


class NTK(LinearAttack):
    """The optimal flips, to any class, against an infinitely wide GCN."""

    name, kernel = "ntk", "ntk"


class NTKFix(_Fixed):
    """The optimal flips, each to a preset false class, against an infinitely wide GCN."""

    name, kernel = "ntk-fix", "ntk"


class NTKBin(_Binary):
    """The optimal swaps between the two largest classes, against an infinitely wide GCN."""

    name, kernel = "ntk-bin", "ntk"
