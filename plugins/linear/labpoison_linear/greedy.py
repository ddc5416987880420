"""Lower the number of a linear surrogate's correct predictions, one flip at a time."""

import itertools
import math
from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit

from labpoison_core.arrays import Floats, Ints
from labpoison_linear.programs import FlipConstraints

TEMPERATURES = (0.05, 0.15)  # Of the sigmoid, where a certain class scores about 1.
LEAST_SCORE = 0.25  # A strong ridge makes the top scores smaller; they are scaled up to this.
MAX_STEPS = 100  # With more flips, each step makes several.


def greedy_labelings(weights: Floats, truth: Ints, constraints: FlipConstraints) -> Iterator[Ints]:
    """Yield a labelling for each temperature and start. The arguments are `accuracy_program`'s."""
    top = np.abs(weights @ constraints.one_hot).max(1).mean()
    weights = (weights / (min(1, top / LEAST_SCORE) or 1)).astype(np.float32)
    for temperature, first in itertools.product(TEMPERATURES, _starts(truth, constraints)):
        yield _search(weights, truth, constraints, first, temperature)


def _starts(truth: Ints, constraints: FlipConstraints) -> Iterator[NDArray[np.bool_]]:
    """Yield the flips to begin with: any, those to a large class, and those between two."""
    allowed, classes = constraints.allowed, np.arange(constraints.allowed.shape[1])
    largest = np.argsort(-np.bincount(truth, minlength=len(classes)), kind="stable")[:2]
    yield allowed
    for source, target in (largest, largest[::-1]):
        yield allowed & (classes == target)
        yield allowed & (classes == target) & (constraints.labels == source)[:, None]


def _search(
    weights: Floats,
    truth: Ints,
    constraints: FlipConstraints,
    first: NDArray[np.bool_],
    temperature: float,
) -> Ints:
    """Take the flip with the steepest slope; among the `first` for half of the budget."""
    labels, count = constraints.labels.copy(), constraints.count
    one_hot, size = np.eye(first.shape[1], dtype=np.float32), math.ceil(count / MAX_STEPS)
    scores, is_true = weights @ one_hot[labels], one_hot[truth] > 0
    movable = int(constraints.allowed.any(1).sum())
    while (spent := int((labels != constraints.labels).sum())) < min(count, movable):
        rivals = np.where(is_true, -np.inf, scores)
        correct = expit((scores[is_true] - rivals.max(1)) / temperature)[:, None]
        slopes = weights.T @ (correct * (1 - correct) * (is_true - one_hot[rivals.argmax(1)]))
        effects = slopes - np.take_along_axis(slopes, labels[:, None], 1)
        is_open = constraints.allowed & (labels == constraints.labels)[:, None]
        is_open &= first | (2 * spent >= count) | (not (is_open & first).any())
        effects[~is_open] = np.inf
        rows = np.argsort(effects.min(1), kind="stable")[: min(size, count - spent)]
        rows = rows[is_open[rows].any(1)]
        targets = effects[rows].argmin(1)
        scores += weights[:, rows] @ (one_hot[targets] - one_hot[labels[rows]])
        labels[rows] = targets
    return labels
