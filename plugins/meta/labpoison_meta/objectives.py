"""Differentiable stand-ins for the test accuracy, which the attack minimises."""

from collections.abc import Callable

import torch
from torch import Tensor
from torch.nn import functional

GUMBEL_TEMPERATURE = 100.0


def gumbel(logits: Tensor, labels: Tensor) -> Tensor:
    """The accuracy of sampled predictions, differentiated as a softmax."""
    sampled = functional.gumbel_softmax(logits, tau=GUMBEL_TEMPERATURE, hard=True)
    return sampled.gather(1, labels[:, None]).mean()


def margin(logits: Tensor, labels: Tensor) -> Tensor:
    """The true class's probability, less that of the likeliest false one."""
    probabilities = logits.softmax(1)
    rival = probabilities.scatter(1, labels[:, None], -torch.inf).amax(1)
    return (probabilities.gather(1, labels[:, None])[:, 0] - rival).mean()


def log_likelihood(logits: Tensor, labels: Tensor) -> Tensor:
    return -functional.cross_entropy(logits, labels)


OBJECTIVES: dict[str, Callable[[Tensor, Tensor], Tensor]] = {
    "gumbel": gumbel,
    "margin": margin,
    "cross-entropy": log_likelihood,
}
