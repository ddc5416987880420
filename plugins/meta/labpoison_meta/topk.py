"""A differentiable choice of k items out of m (Paulus et al. 2020)."""

import torch
from torch import Tensor


def inclusion(scores: Tensor, count: int) -> Tensor:
    """Return each item's probability under p(subset) ∝ exp(sum of its scores), over k-subsets.

    The j-th pick is one of the items j to j + m - k. Its distribution follows from the weights
    of the picks before and after it, in O(mk), and autograd gives the Jacobian exactly.
    """
    windows = scores.unfold(0, len(scores) - count + 1, 1)
    weights = _before(windows) + windows + _before(windows.flip(0, 1)).flip(0, 1)
    items = torch.arange(len(scores), device=scores.device).unfold(0, windows.shape[1], 1)
    return torch.zeros_like(scores).index_add(0, items.flatten(), weights.softmax(1).flatten())


def _before(windows: Tensor) -> Tensor:
    """Return the log weight of all ways to make picks 0 to j - 1, for each position of pick j."""
    totals = [torch.zeros_like(windows[0])]
    for window in windows[:-1]:
        totals.append(torch.logcumsumexp(totals[-1] + window, 0))
    return torch.stack(totals)


def straight_through(hard: Tensor, soft: Tensor) -> Tensor:
    """Return the value of `hard` with the gradient of `soft`."""
    return hard + (soft - soft.detach())
