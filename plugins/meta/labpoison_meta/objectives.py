"""Differentiable approximations of the test accuracy, which the attack minimises."""

from collections.abc import Callable

import torch
from torch import Tensor
from torch.nn import functional

GUMBEL_TEMPERATURE = 100.0


def gumbel(logits: Tensor, labels: Tensor) -> Tensor:
    """Return the accuracy of sampled predictions, with the gradient of a Gumbel-softmax."""
    sampled = functional.gumbel_softmax(logits, tau=GUMBEL_TEMPERATURE, hard=True)
    return sampled.gather(1, labels[:, None]).mean()


def margin(logits: Tensor, labels: Tensor) -> Tensor:
    """Return the mean probability of the true class minus that of the best wrong class."""
    probabilities = logits.softmax(1)
    best_wrong = probabilities.scatter(1, labels[:, None], -torch.inf).amax(1)
    return (probabilities.gather(1, labels[:, None])[:, 0] - best_wrong).mean()


def log_likelihood(logits: Tensor, labels: Tensor) -> Tensor:
    """Return the negative cross-entropy."""
    return -functional.cross_entropy(logits, labels)


OBJECTIVES: dict[str, Callable[[Tensor, Tensor], Tensor]] = {
    "gumbel": gumbel,
    "margin": margin,
    "cross-entropy": log_likelihood,
}
