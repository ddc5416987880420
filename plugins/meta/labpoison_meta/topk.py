"""A differentiable choice of k items out of m (Paulus et al. 2020)."""

import math

import torch
from scipy.optimize import brentq
from scipy.special import expit
from torch import Tensor

NEGLIGIBLE = 36  # exp(-36) is below the precision of float64.


def inclusion(scores: Tensor, count: int) -> Tensor:
    """Return each item's probability under p(subset) ∝ exp(sum of its scores), over k-subsets.

    That is the chance of an item among independent coin flips, given that k of them succeed. The
    chance of k successes is a Fourier coefficient of the product of the coins' characteristic
    functions. If about k are expected, some 25 frequencies give it to full precision for any k.
    """
    values = scores.numpy(force=True)
    limits = values.min() - NEGLIGIBLE, values.max() + NEGLIGIBLE
    shift = brentq(lambda x: expit(values - x).sum() - (count - 0.25), *limits, maxiter=500)
    chances = (scores - shift).sigmoid()
    angles = _frequencies(float((chances * (1 - chances)).detach().sum())).to(scores)
    turns = torch.exp(1j * angles)
    factors = 1 + (turns[:, None] - 1) * chances
    terms = factors.prod(1) * torch.exp(-1j * count * angles) * (1 + (angles > 0))
    return chances * ((terms * turns) @ factors.reciprocal()).real / terms.sum().real


def _frequencies(variance: float) -> Tensor:
    """Return those from 0 to π that matter, for a number of successes with this variance."""
    half = math.ceil(math.sqrt(NEGLIGIBLE * variance / 2) + NEGLIGIBLE / 3)  # Bernstein's bound.
    angles = torch.arange(half + 1, dtype=torch.float64) * (math.tau / (2 * half + 1))
    return angles[variance * (1 - angles.cos()) < NEGLIGIBLE]


def straight_through(hard: Tensor, soft: Tensor) -> Tensor:
    """Return the value of `hard` with the gradient of `soft`."""
    return hard + (soft - soft.detach())
