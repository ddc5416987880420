"""A surrogate that is fitted to the victim's predictions."""

import math
from collections.abc import Sequence

import numpy as np
import torch
from numpy.random import Generator
from scipy.optimize import Bounds, minimize
from torch import Tensor

from labpoison_auto.smoothers import Smoother, smoothers
from labpoison_auto.victim import Observation
from labpoison_core import AttackerView
from labpoison_core.arrays import Floats, Ints
from labpoison_core.contracts import draw_half
from labpoison_linear.max_error.aim import sample_tests
from labpoison_linear.max_error.surrogate import DRAWS, ROWS, SurrogateAccuracy

TEST_NODES = 2500
MAX_SCORES = 6_000_000  # Observations x smoothers x classes x test nodes.
HALVES = 96  # Each serves several draws.
OFFSET_PENALTY = 1.0
STEPS = 25


class Imitation(SurrogateAccuracy):
    """The blend of smoothers, plus an offset for each node and class, that best fits `seen`."""

    def __init__(
        self,
        view: AttackerView,
        kernel: Tensor,
        embedding: Floats,
        seen: Sequence[Observation],
        rng: Generator,
    ) -> None:
        tests, stands_for = sample_tests(view, min(len(view.test_nodes), TEST_NODES), rng)
        super().__init__(view, stands_for)
        self.nodes, self.classes = view.test_nodes[tests], torch.from_numpy(view.test_labels[tests])
        parts = smoothers(view, self.nodes, kernel, embedding)
        most = max(2, MAX_SCORES // (len(parts) * view.num_classes * len(tests)))
        seen = seen[:: math.ceil(len(seen) / most)]
        scores = [torch.stack([self._fitted(each, x) for x in seen]) for each in parts]
        predicted = torch.from_numpy(np.stack([x.predicted[tests] for x in seen])).long()
        shares, offsets = _blend(torch.stack(scores) * self.aim.factors, predicted)
        self.parts = [pair for pair in zip(shares.tolist(), parts, strict=True) if pair[0]]
        self.offsets = offsets / self.aim.factors
        self._draw(view.train_labels, len(seen[0].trained) < len(view.train_labels), rng)

    def scores(self, soft: Tensor, draws: slice) -> Tensor:
        # Labels that sum to less than 1 ask for a smoother objective, so the offsets shrink too.
        offsets = soft[0, 0].sum().detach() * self.drawn_offsets[draws, None]
        return super().scores(soft, draws) + offsets

    def of_fit(self, fit: Observation) -> float:
        """Return the score when trained on the same labels as `fit`."""
        scores = sum((share * self._fitted(x, fit) for share, x in self.parts), self.offsets)
        return float(self.aim(scores[None, None], self.classes[None]))

    def _fitted(self, smoother: Smoother, fit: Observation) -> Tensor:
        return smoother.scores(fit.trained, self.one_hot[fit.labels[fit.trained]])

    def _draw(self, labels: Ints, holds_out: bool, rng: Generator) -> None:
        """Sample the folds and the test nodes, and weigh the labels for each."""
        halves = [np.arange(len(labels))]
        if holds_out:
            halves = [np.delete(halves[0], draw_half(labels, rng)) for _ in range(HALVES)]
        rounds = math.ceil(DRAWS * ROWS / len(self.nodes))
        rows = np.concatenate([rng.permutation(len(self.nodes)) for _ in range(rounds)])
        rows = rows[: DRAWS * ROWS].reshape(DRAWS, ROWS)
        self.halves = torch.from_numpy(np.stack(halves)).repeat(DRAWS // len(halves), 1)
        self.truth, self.drawn_offsets = self.classes[rows], self.offsets[:, rows].transpose(0, 1)
        self.weights = torch.zeros(DRAWS, len(halves[0]), ROWS)
        for index, half in enumerate(halves):
            own = slice(index, None, len(halves))
            distinct, places = np.unique(rows[own], return_inverse=True)
            for share, smoother in self.parts:
                weights = smoother.scores(half, torch.eye(len(half)), distinct)
                self.weights[own] += share * weights[:, places].transpose(0, 1)


def _blend(scores: Tensor, predicted: Tensor) -> tuple[Tensor, Tensor]:
    """Fit a multinomial regression. Return each smoother's share, and offsets (classes, nodes)."""
    count, observations, classes, nodes = scores.shape
    scores = scores - scores.mean(2, keepdim=True)
    # These units give every parameter about the same curvature.
    units = 1 / (scores.flatten(1).norm(dim=1) + 1e-12)
    wanted = torch.zeros(scores.shape[1:]).scatter_(1, predicted[:, None], 1)

    def unpack(parameters: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        shares, biases, offsets = parameters.split([count, classes, classes * nodes])
        scale = observations**-0.5
        return (
            3 * shares * units,
            biases[:, None] * scale / nodes**0.5,
            offsets.view(classes, nodes) * scale,
        )

    def cost(point: Floats) -> tuple[float, Floats]:
        parameters = torch.tensor(point, dtype=torch.float32, requires_grad=True)
        shares, biases, offsets = unpack(parameters)
        logits = torch.tensordot(shares, scores, 1) + (biases + offsets)
        loss = OFFSET_PENALTY * offsets.square().sum() / 2 - (logits.log_softmax(1) * wanted).sum()
        return loss.item(), torch.autograd.grad(loss, parameters)[0].double().numpy()

    start = np.r_[0.3 / units.numpy(), np.zeros(classes + classes * nodes)]
    lowest = np.r_[np.zeros(count), np.full(len(start) - count, -np.inf)]
    best = minimize(
        cost, start, jac=True, method="L-BFGS-B", bounds=Bounds(lowest), options={"maxfun": STEPS}
    ).x
    shares, biases, offsets = unpack(torch.tensor(best).float())
    return shares, biases + offsets
