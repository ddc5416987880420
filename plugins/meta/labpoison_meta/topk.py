"""A differentiable choice of k items out of m (Paulus et al. 2020)."""

import torch
from torch import Tensor


def inclusion(scores: Tensor, count: int) -> Tensor:
    """Return each item's probability under p(subset) ∝ exp(sum of its scores), over k-subsets.

    These are the gradient of the log partition function, which takes O(mk): after round j,
    ``total[t]`` sums over the ways to pick j + 1 of the first t + j + 1 items. Autograd gives
    their Jacobian exactly.
    """
    slack = len(scores) - count + 1
    total = scores.new_zeros(slack)
    for picked in range(count):
        total = torch.logcumsumexp(total + scores[picked : picked + slack], 0)
    return torch.autograd.grad(total[-1], scores, create_graph=True)[0]


def straight_through(hard: Tensor, soft: Tensor) -> Tensor:
    """Return the value of `hard` with the gradient of `soft`."""
    return hard + (soft - soft.detach())
