"""Search for flips of low surrogate accuracy: gradient descent, rounding, local search."""

import itertools
import math
from typing import NamedTuple

import torch
from torch import Tensor

from labpoison_core import AttackerView
from labpoison_linear.max_error import is_small
from labpoison_linear.max_error.surrogate import DRAWS, SurrogateAccuracy


class Stage(NamedTuple):
    """Run `steps` of descent on the best `keep` candidates, with `draws` samples per step."""

    keep: int
    steps: int
    draws: int
    sharpness: float  # Below 1 the objective is smoother, and has fewer local minima.
    pace: int = 1  # How many usual steps each of its steps stands for.


STARTING_CLASSES = 12
MAX_ENTRIES = 6_000_000  # Starts x labelled x classes. Above this, fewer starts are used.
STAGES = (Stage(STARTING_CLASSES**2, 20, 2, 0.5), Stage(16, 40, 4, 0.7), Stage(8, 50, 8, 1.0))
MANY_LABELS_STAGES = (  # A step costs more, so poor starts are dropped sooner.
    Stage(STARTING_CLASSES**2, 6, 1, 0.5),
    Stage(24, 14, 1, 0.5),
    Stage(8, 40, 1, 0.7),
    Stage(4, 50, 1, 1.0),
)
USUAL_ENTRIES = 64_000  # Labelled x classes. Above this, fewer candidates continue.
STEP = 1.5
GROWTH = 1.02  # Multiplies the logits at each step, so the labels approach one-hot.
CANDIDATES = 4
OVERLAP = 0.7  # Candidates that share this fraction of their flips count as duplicates.
SWAPS, SWAP_CHOICES = 10, 3
MAX_SWAPPED_FLIPS = 1000  # Among more, exchanging a few changes nothing.


def stages_for_many_labels(entries: int) -> list[Stage]:
    """Return fewer candidates, and at last fewer steps, as labelled x classes grows."""
    share, pace = min(1, USUAL_ENTRIES / entries), 2 if 4 * entries > MAX_ENTRIES else 1
    first, *rest = (x._replace(steps=x.steps // pace, pace=pace) for x in MANY_LABELS_STAGES)
    return [first, *(x._replace(keep=math.ceil(share * x.keep)) for x in rest)]


def find_candidates(accuracy: SurrogateAccuracy, view: AttackerView, flips: int) -> Tensor:
    """Return a few diverse labellings, one per row, each with exactly `flips` changes."""
    clean = torch.from_numpy(view.train_labels)
    wrong = clean[:, None] != torch.arange(view.num_classes)
    num_start_classes = min(STARTING_CLASSES, max(2, math.isqrt(MAX_ENTRIES // wrong.numel())))
    logits = _starts(clean, wrong, leading_classes(view, num_start_classes))
    for stage in STAGES if is_small(view) else stages_for_many_labels(wrong.numel()):
        if len(logits) > stage.keep:
            ranking = accuracy.of_soft(soften(logits, wrong, flips), DRAWS // 4).argsort()
            logits = logits[ranking[: stage.keep]]
        for start in itertools.islice(itertools.cycle(range(0, DRAWS, stage.draws)), stage.steps):
            soft = stage.sharpness * soften(logits, wrong, flips)
            slope = flip_effects(accuracy.gradient(soft, slice(start, start + stage.draws)), clean)
            size = slope.square().mean((1, 2), keepdim=True).sqrt().clamp(min=1e-20)
            logits.mul_(GROWTH**stage.pace).addcdiv_(slope, size, value=-STEP * stage.pace)
    rounded = _round(logits, clean, wrong, flips)
    kept: list[Tensor] = []
    for labels in rounded[accuracy.of_labels(rounded).argsort()]:
        if all(((labels == other) & (labels != clean)).sum() < OVERLAP * flips for other in kept):
            kept.append(labels)
    if flips > MAX_SWAPPED_FLIPS:
        return torch.stack(kept)
    return torch.stack([swap(accuracy, labels, clean) for labels in kept[:CANDIDATES]])


def leading_classes(view: AttackerView, count: int) -> list[int]:
    """Return `count` classes: the metric's positive one, and then the largest."""
    return sorted(view.classes_by_size.tolist(), key=lambda c: c != view.metric.positive)[:count]


def _starts(clean: Tensor, wrong: Tensor, classes: list[int]) -> Tensor:
    """Return logits for each (source, target) that favour target, most for the source's labels."""
    logits = torch.zeros(len(classes) ** 2, *wrong.shape)
    for start, (source, target) in zip(logits, itertools.product(classes, classes), strict=True):
        start[:, target] = 4 + 2 * (clean == source)
    return logits * wrong


def flip_effects(gradient: Tensor, labels: Tensor) -> Tensor:
    """Return the first-order change from giving each of `labels` each class."""
    return gradient - gradient[:, torch.arange(len(labels)), labels, None]


def _flip_log_odds(logits: Tensor, wrong: Tensor) -> Tensor:
    """Return the log-odds that each label changes. The true class's logit is always 0."""
    return logits.masked_fill(~wrong, -1e30).logsumexp(2)


def soften(logits: Tensor, wrong: Tensor, flips: int) -> Tensor:
    """Return soft labels, with the wrong classes penalised so that about `flips` change."""
    odds = _flip_log_odds(logits, wrong)
    penalty = odds.topk(min(flips + 1, len(wrong))).values[:, -2:].mean(1, keepdim=True)
    for _ in range(5):  # Newton's method on the logarithm of the mass.
        changed = (odds - penalty).sigmoid()
        mass, slope = changed.sum(1, keepdim=True), (changed * (1 - changed)).sum(1, keepdim=True)
        penalty += ((mass / flips).log() * mass / (slope + 1e-3)).clamp(-2, 2)
    return (logits - penalty[:, :, None] * wrong).softmax(2)


def _round(logits: Tensor, clean: Tensor, wrong: Tensor, flips: int) -> Tensor:
    rows = _flip_log_odds(logits, wrong).topk(flips).indices
    targets = logits.masked_fill(~wrong, -torch.inf).argmax(2)
    return clean.repeat(len(logits), 1).scatter(1, rows, targets.gather(1, rows))


def swap(accuracy: SurrogateAccuracy, labels: Tensor, clean: Tensor) -> Tensor:
    """Replace one flip by another while the accuracy falls; the gradient selects the trials."""
    [best] = accuracy.of_labels(labels[None])
    for _ in range(SWAPS):
        [effects] = flip_effects(accuracy.gradient(accuracy.one_hot[labels[None]]), labels)
        flipped, unflipped = (labels != clean).nonzero()[:, 0], (labels == clean).nonzero()[:, 0]
        gains, targets = effects.scatter(1, clean[:, None], torch.inf).min(1)
        undo = flipped[effects[flipped, clean[flipped]].argsort()[:SWAP_CHOICES]]
        add = unflipped[gains[unflipped].argsort()[:SWAP_CHOICES]]
        if not len(add):
            break
        neighbors = labels.repeat(len(undo) * len(add), 1)
        for neighbor, (old, new) in zip(neighbors, itertools.product(undo, add), strict=True):
            neighbor[old], neighbor[new] = clean[old], targets[new]
        lowest, index = accuracy.of_labels(neighbors).min(0)
        if lowest >= best:
            break
        best, labels = lowest, neighbors[index]
    return labels
