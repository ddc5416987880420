"""Ridge regression on one-hot labels: a surrogate whose scores are linear in the labels."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from labpoison_core.arrays import Floats, Ints
from labpoison_linear.kernels import Kernel

STRENGTHS = np.logspace(3, -3, 7)


@dataclass(frozen=True)
class Ridge:
    """Kernel ridge regression. One-hot labels H give the scores Q H.

    Here Q = K[:, L] (K[L, L] + strength I)⁻¹, for the labelled nodes L.

    Attributes
    ----------
    kernel : Kernel
        The kernel K.
    strength : float
        L2 regularisation strength.
    """

    kernel: Kernel
    strength: float

    @classmethod
    def cross_validated(cls, kernel: Kernel, one_hot: Floats) -> Ridge:
        """Choose the strength by leave-one-out accuracy; ties go to the larger strength."""
        labels = one_hot.argmax(1)
        candidates = (cls(kernel, strength) for strength in STRENGTHS)
        return max(
            candidates,
            key=lambda ridge: (ridge.leave_one_out_scores(one_hot).argmax(1) == labels).sum(),
        )

    def solve(self, targets: Floats) -> Floats:
        """Apply (K[L, L] + strength I)⁻¹, ignoring the null space of K[:, L]."""
        vectors = self.kernel.vectors
        return vectors @ (vectors.T @ targets / (self.kernel.values + self.strength)[:, None])

    def scores(self, one_hot: Floats) -> Floats:
        """Return Q H, one row for every node."""
        return np.asarray(self.kernel.columns @ self.solve(one_hot))

    @cached_property
    def factor(self) -> Floats:
        """The matrix F such that Q = F Vᵀ, where V holds the kernel's eigenvectors."""
        return self.kernel.columns @ (self.kernel.vectors / (self.kernel.values + self.strength))

    def weights(self, nodes: Ints) -> Floats:
        """Return the rows of Q for `nodes`."""
        return self.factor[nodes] @ self.kernel.vectors.T

    def leave_one_out_scores(self, one_hot: Floats) -> Floats:
        """Return each labelled node's scores under the model fitted without it."""
        vectors = self.kernel.vectors
        kept = self.kernel.values / (self.kernel.values + self.strength)
        leverage = (vectors**2 @ kept)[:, None]
        fitted = vectors @ (kept[:, None] * (vectors.T @ one_hot))
        return np.asarray((fitted - leverage * one_hot) / (1 - leverage))

    def label_contributions(self, nodes: Ints, labels: Ints, num_classes: int) -> Floats:
        """Return M = Qᵀ Y, without forming Q.

        M[l, c] is what label c on the l-th labelled node adds to the scores that `nodes` get
        for their `labels`.
        """
        truth = np.zeros((self.kernel.columns.shape[0], num_classes))
        truth[nodes, labels] = 1
        return self.solve(self.kernel.columns.T @ truth)
