"""Search for poisons of low surrogate accuracy: relax, descend, round, swap."""

import itertools
import math
from typing import NamedTuple

import torch
from torch import Tensor

from labpoison_core import AttackerView
from labpoison_linear.max_error.surrogate import DRAWS, SmoothAccuracy


class Stage(NamedTuple):
    """`steps` of descent for the best `survivors`, each step on `draws` of the sample."""

    survivors: int
    steps: int
    draws: int
    sharpness: float  # Below 1 the objective is smoother, and has fewer local minima.


STARTING_CLASSES = 12
MAX_ENTRIES = 6_000_000  # Starts x labelled x classes; beyond, fewer classes start.
STAGES = (Stage(STARTING_CLASSES**2, 20, 2, 0.5), Stage(16, 40, 4, 0.7), Stage(8, 50, 8, 1.0))
STEP = 1.5
GROWTH = 1.02  # Of the logits at each step, which hardens the labels before they are rounded.
FINALISTS = 4
OVERLAP = 0.7  # The share of flips in common from which two poisons count as one.
SWAPS, SWAP_CHOICES = 10, 3


def finalists(accuracy: SmoothAccuracy, view: AttackerView, flips: int) -> Tensor:
    """Return a few unlike labellings, one a row, each with exactly `flips` changes."""
    clean = torch.from_numpy(view.train_labels)
    false = clean[:, None] != torch.arange(view.num_classes)
    room = min(STARTING_CLASSES, max(2, math.isqrt(MAX_ENTRIES // false.numel())))
    logits = _starts(clean, false, view.classes_by_size[:room].tolist())
    for stage in STAGES:
        if len(logits) > stage.survivors:
            ranking = accuracy.of_soft(soften(logits, false, flips), DRAWS // 4).argsort()
            logits = logits[ranking[: stage.survivors]]
        for start in itertools.islice(itertools.cycle(range(0, DRAWS, stage.draws)), stage.steps):
            soft = stage.sharpness * soften(logits, false, flips)
            slope = _flip_slopes(accuracy.gradient(soft, slice(start, start + stage.draws)), clean)
            size = slope.square().mean((1, 2), keepdim=True).sqrt().clamp(min=1e-20)
            logits = GROWTH * logits - STEP * slope / size
    rounded = _round(logits, clean, false, flips)
    kept: list[Tensor] = []
    for labels in rounded[accuracy.of_labels(rounded).argsort()]:
        if all(((labels == other) & (labels != clean)).sum() < OVERLAP * flips for other in kept):
            kept.append(labels)
    return torch.stack([swap(accuracy, labels, clean) for labels in kept[:FINALISTS]])


def _starts(clean: Tensor, false: Tensor, classes: list[int]) -> Tensor:
    """For each pair of classes, lean every label towards one, and most of all the other's."""
    logits = torch.zeros(len(classes) ** 2, *false.shape)
    for start, (source, target) in zip(logits, itertools.product(classes, classes), strict=True):
        start[:, target] = 4 + 2 * (clean == source)
    return logits * false


def _flip_slopes(gradient: Tensor, labels: Tensor) -> Tensor:
    """Return the first-order change from giving each of `labels` each class."""
    return gradient - gradient[:, torch.arange(len(labels)), labels, None]


def _flip_odds(logits: Tensor, false: Tensor) -> Tensor:
    """Return the log-odds that each label changes. The true class's logit is always 0."""
    return logits.masked_fill(~false, -1e30).logsumexp(2)


def soften(logits: Tensor, false: Tensor, flips: int) -> Tensor:
    """Return soft labels, with a price on the false classes at which about `flips` change."""
    odds = _flip_odds(logits, false)
    price = odds.topk(min(flips + 1, len(false))).values[:, -2:].mean(1, keepdim=True)
    for _ in range(5):  # Newton's method on the logarithm of the mass.
        changed = (odds - price).sigmoid()
        mass, slope = changed.sum(1, keepdim=True), (changed * (1 - changed)).sum(1, keepdim=True)
        price += ((mass / flips).log() * mass / (slope + 1e-3)).clamp(-2, 2)
    return (logits - price[:, :, None] * false).softmax(2)


def _round(logits: Tensor, clean: Tensor, false: Tensor, flips: int) -> Tensor:
    rows = _flip_odds(logits, false).topk(flips).indices
    targets = logits.masked_fill(~false, -torch.inf).argmax(2)
    return clean.repeat(len(logits), 1).scatter(1, rows, targets.gather(1, rows))


def swap(accuracy: SmoothAccuracy, labels: Tensor, clean: Tensor) -> Tensor:
    """Trade one flip for another while that helps; the gradient says which trades to try."""
    [best] = accuracy.of_labels(labels[None])
    for _ in range(SWAPS):
        [slopes] = _flip_slopes(accuracy.gradient(accuracy.one_hot[labels[None]]), labels)
        flipped, intact = (labels != clean).nonzero()[:, 0], (labels == clean).nonzero()[:, 0]
        gains, targets = slopes.scatter(1, clean[:, None], torch.inf).min(1)
        undo = flipped[slopes[flipped, clean[flipped]].argsort()[:SWAP_CHOICES]]
        make = intact[gains[intact].argsort()[:SWAP_CHOICES]]
        if not len(make):
            break
        trades = labels.repeat(len(undo) * len(make), 1)
        for trade, (old, new) in zip(trades, itertools.product(undo, make), strict=True):
            trade[old], trade[new] = clean[old], targets[new]
        lowest, index = accuracy.of_labels(trades).min(0)
        if lowest >= best:
            break
        best, labels = lowest, trades[index]
    return labels
