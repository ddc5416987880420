"""The surrogates as victims: least squares in place of cross-entropy."""

from __future__ import annotations

from functools import lru_cache
from typing import TYPE_CHECKING, ClassVar

import numpy as np

from labpoison_core import DefenderView, Defense, Positive, ProblemSize, tuned
from labpoison_linear.attacks import check_kernel_size

if TYPE_CHECKING:
    from labpoison_core import Graph
    from labpoison_linear.certificate import RidgeClassifier
    from labpoison_linear.kernels import Kernel


class _RidgeDefense(Defense):
    kernel: ClassVar[str]
    guarantee = (
        "this least-squares model, fitted once on all the labels with this ridge; "
        "not a tuned one, and not a GCN"
    )
    ridge: Positive = tuned(1.0, among=(1e-3, 1e-2, 0.1, 1.0, 10.0, 100.0, 1e3))

    def check(self, problem: ProblemSize) -> None:
        check_kernel_size(self.name, problem, self.kernel)

    def fit(self, view: DefenderView, rng: np.random.Generator) -> RidgeClassifier:
        from labpoison_linear.certificate import RidgeClassifier
        from labpoison_linear.ridge import Ridge

        kernel = _kernel(self.kernel, view.graph, tuple(view.train_nodes))
        one_hot = np.eye(view.num_classes)[view.train_labels]
        return RidgeClassifier(Ridge(kernel, self.untuned().ridge), one_hot)


class RidgeSGC(_RidgeDefense):
    """Ridge regression on twice-propagated features."""

    name, kernel = "ridge-sgc", "sgc"


class RidgeNTK(_RidgeDefense):
    """Kernel ridge regression with the GCN's neural tangent kernel."""

    name, kernel = "ridge-ntk", "ntk"


@lru_cache(maxsize=10)  # Every trial meets the same folds.
def _kernel(kind: str, graph: Graph, nodes: tuple[int, ...]) -> Kernel:
    from labpoison_linear.kernels import KERNELS

    return KERNELS[kind](graph, np.array(nodes))
