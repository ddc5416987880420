"""A surrogate of the tuned GCN: kernel ridge regression on random halves of the labels."""

from collections.abc import Iterator

import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor

from labpoison_core import AttackerView
from labpoison_core.arrays import Floats, Ints
from labpoison_core.contracts import draw_half
from labpoison_linear.kernels import sgc_kernel
from labpoison_linear.max_error.aim import Aim, sample_tests
from labpoison_linear.ntk import ntk_columns

DRAWS = 192  # Number of samples. Each is a random half of the labels and some test nodes.
ROWS = 256  # Number of test nodes in each sample.
INTERCEPT = 0.25
USUAL_LABELS = 600  # With more labels, halves are reused: they cost more and differ less.


def blended_kernel(view: AttackerView) -> Tensor:
    """Return K[:, L] for the mean of the SGC kernel and the NTK, plus a constant for the bias.

    Each is scaled so that its features have variance 1 among the labelled nodes, so one ridge
    suits features of any scale and offset.
    """
    graph, labeled = view.graph, view.train_nodes
    blend = torch.full((graph.num_nodes, len(labeled)), INTERCEPT)
    for columns in (
        sgc_kernel(graph, labeled).columns @ np.eye(len(labeled)),
        ntk_columns(graph, labeled),
    ):
        size = columns[labeled].diagonal().mean()
        variance = max(size - columns[labeled].mean(), 1e-3 * size, 1e-100)
        blend += torch.from_numpy(columns).div_(2 * float(variance))
    return blend


def fit_random_halves(
    view: AttackerView, kernel: Tensor, ridge: float, rng: Generator
) -> Iterator[tuple[Ints, Tensor]]:
    """Yield `DRAWS` halves h, as positions among the labels, each with (K[h, h] + ridge I)⁻¹."""
    gram = kernel[view.train_nodes].double()
    repeats = min(24, max(1, len(gram) ** 2 // USUAL_LABELS**2))
    for draw in range(DRAWS):
        if not draw % repeats:
            half = np.delete(np.arange(len(gram)), draw_half(view.train_labels, rng))
            factor = torch.linalg.cholesky(gram[half][:, half] + ridge * torch.eye(len(half)))
            inverse = torch.cholesky_inverse(factor).float()
        yield half, inverse


class SurrogateAccuracy:
    """A surrogate's expected accuracy, or other metric, under a softmax and on a fixed sample.

    Nodes far from the decision boundary add almost nothing to its gradient. Soft labels have
    shape (n_candidates, n_labeled, num_classes). A subclass draws the sample.
    """

    halves: Tensor  # draws x half
    weights: Tensor  # draws x half x rows
    truth: Tensor  # draws x rows

    def __init__(self, view: AttackerView, stands_for: Floats) -> None:
        self.aim, self.one_hot = Aim(view, stands_for), torch.eye(view.num_classes)

    def __call__(self, soft: Tensor, draws: slice = slice(None)) -> Tensor:
        """Return each candidate's accuracy on some of the draws."""
        return self.aim(self.scores(soft, draws), self.truth[draws])

    def scores(self, soft: Tensor, draws: slice) -> Tensor:
        """Return the test nodes' scores; shape (draws, candidates, classes, rows)."""
        halves, (candidates, labeled, classes) = self.halves[draws], soft.shape
        columns = soft.transpose(0, 1).reshape(labeled, -1)
        seen = columns.index_select(0, halves.flatten()).view(*halves.shape, -1)
        return (seen.mT @ self.weights[draws]).view(len(halves), candidates, classes, -1)

    def gradient(self, soft: Tensor, draws: slice = slice(None)) -> Tensor:
        with torch.enable_grad():
            soft = soft.detach().requires_grad_()
            return torch.autograd.grad(self(soft, draws).sum(), soft)[0]

    def of_labels(self, labels: Tensor) -> Tensor:
        """Return the accuracy of each row of hard labels."""
        return self.of_soft(self.one_hot[labels])

    def of_soft(self, soft: Tensor, draws: int = DRAWS) -> Tensor:
        """Return the accuracy on the first `draws`, in blocks that fit in the CPU cache."""
        blocks = [self(soft, slice(start, start + 8)) for start in range(0, draws, 8)]
        return torch.stack(blocks).mean(0)


class KernelAccuracy(SurrogateAccuracy):
    """Ridge regression on the blended `kernel`, fitted to random halves of the labels."""

    def __init__(
        self, view: AttackerView, ridge: float, temperature: float, rng: Generator
    ) -> None:
        self.kernel = kernel = blended_kernel(view)
        rows, stands_for = sample_tests(view, DRAWS * ROWS, rng)
        super().__init__(view, stands_for)
        rows = rows.reshape(DRAWS, ROWS)
        halves, weights = [], []
        for nodes, (half, inverse) in zip(
            view.test_nodes[rows], fit_random_halves(view, kernel, ridge, rng), strict=True
        ):
            halves.append(half)
            weights.append(inverse @ kernel[nodes][:, half].T / temperature)
        self.halves, self.weights = torch.from_numpy(np.stack(halves)), torch.stack(weights)
        self.truth = torch.from_numpy(view.test_labels[rows])
