"""The linear surrogates as defences: least squares instead of cross-entropy."""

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
    """Kernel ridge regression on one-hot labels, with an exact certificate.

    Attributes
    ----------
    ridge : float
        L2 regularisation strength. A larger value usually certifies more flips.
    """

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
    """Ridge regression on the features propagated over two hops (SGC).

    It is fitted in closed form on one-hot labels. Its only setting is the L2 strength `ridge`.
    ``labpoison certify`` computes its exact certified accuracy.
    """

    name, kernel = "ridge-sgc", "sgc"


class RidgeNTK(_RidgeDefense):
    """Kernel ridge regression with the neural tangent kernel of a GCN.

    It is fitted in closed form on one-hot labels. Its only setting is the L2 strength `ridge`.
    ``labpoison certify`` computes its exact certified accuracy.
    """

    name, kernel = "ridge-ntk", "ntk"


@lru_cache(maxsize=10)  # All tuning trials use the same folds.
def _kernel(kind: str, graph: Graph, nodes: tuple[int, ...]) -> Kernel:
    from labpoison_linear.kernels import KERNELS

    return KERNELS[kind](graph, np.array(nodes))
