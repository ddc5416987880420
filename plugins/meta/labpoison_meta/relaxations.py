"""Poisoned labels as a function of learned scores: one-hot in value, soft in gradient."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from labpoison_core.arrays import Ints
from labpoison_meta.topk import inclusion, straight_through

LABEL_TEMPERATURE = 1000.0
LOGIT_SCALE = 100.0  # Makes the logits grow fast enough to exceed their Gumbel noise.


class Relaxation(nn.Module):
    """Learns which `count` of the `rows` to flip, each to one of its `targets` (rows x options).

    Every (row, option) has a score. Only a row's best option competes for the budget, so no
    node is picked twice.
    """

    clean: Tensor
    rows: Tensor
    targets: Tensor

    def __init__(self, labels: Ints, rows: Ints, targets: Ints, classes: int, count: int) -> None:
        super().__init__()
        self.count = count
        self.register_buffer("clean", functional.one_hot(torch.tensor(labels), classes).double())
        self.register_buffer("rows", torch.tensor(rows))
        self.register_buffer("targets", functional.one_hot(torch.tensor(targets), classes).double())
        self.scores = nn.Parameter(torch.rand(targets.shape, dtype=torch.float64))

    def options(self) -> Tensor:
        """Return the candidate one-hot labels; shape (rows, options, classes)."""
        return self.targets

    def forward(self) -> Tensor:
        best, option = self.scores.detach().max(1)
        chosen = best.topk(self.count).indices
        hard = torch.zeros_like(self.scores)
        hard[chosen, option[chosen]] = 1
        soft = inclusion(self.scores.flatten(), self.count).view_as(hard)
        change = self.options() - self.clean[self.rows, None]
        flipped = (straight_through(hard, soft)[..., None] * change).sum(1)
        return self.clean.index_add(0, self.rows, flipped)


class LearnedTargets(Relaxation):
    """Gives a row one score, and draws its target from learned logits by Gumbel-softmax."""

    def __init__(self, labels: Ints, rows: Ints, targets: Ints, classes: int, count: int) -> None:
        super().__init__(labels, rows, targets, classes, count)
        self.scores = nn.Parameter(self.scores.detach()[:, :1].clone())
        self.logits = nn.Parameter(torch.zeros(targets.shape, dtype=torch.float64))

    def options(self) -> Tensor:
        drawn = functional.gumbel_softmax(
            LOGIT_SCALE * self.logits, tau=LABEL_TEMPERATURE, hard=True
        )
        return drawn[:, None] @ self.targets
