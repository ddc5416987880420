"""What the attack lowers: the view's metric, as a smooth function of the surrogate's scores."""

import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor

from labpoison_core import AttackerView
from labpoison_core.arrays import Floats, Ints
from labpoison_core.contracts import inverse_frequencies


def sample_tests(view: AttackerView, count: int, rng: Generator) -> tuple[Ints, Floats]:
    """Return `count` positions among the test nodes, and the weight of a node of each class.

    Where the metric gives rare classes more weight, their nodes are drawn more often.
    """
    labels = view.test_labels
    power = 0 if view.metric.name == "accuracy" else 0.5
    repeats = np.round(inverse_frequencies(labels, view.num_classes) ** power).astype(np.intp)
    pool = np.repeat(np.arange(len(labels)), repeats[labels])
    rounds = [rng.permutation(pool) for _ in range(-(-count // len(pool)))]
    return np.concatenate(rounds)[:count], 1 / repeats


class Aim:
    """The metric of the expected counts, for a victim that weighs the classes to suit it."""

    def __init__(self, view: AttackerView, stands_for: Floats) -> None:
        self.metric, self.stands_for = view.metric, torch.tensor(stands_for).float()
        weights = view.metric.class_weights(view.train_labels, view.num_classes) ** 0.5
        self.factors = torch.tensor(weights).float()[:, None]

    def __call__(self, scores: Tensor, truth: Tensor) -> Tensor:
        """Map `scores` (draws, candidates, classes, rows) and `truth` (draws, rows) to one each."""
        index = truth[:, None, None].expand(-1, scores.shape[1], 1, -1)
        if self.metric.name == "accuracy":  # Its counts need not be told apart by class.
            return scores.softmax(2).gather(2, index).mean((0, 2, 3))
        shares, counts = (scores * self.factors).softmax(2), self.stands_for[truth]
        members = torch.nn.functional.one_hot(truth, scores.shape[2]) * counts[..., None]
        right = torch.einsum("dkr,drc->kc", shares.gather(2, index)[:, :, 0], members)
        predicted = torch.einsum("dkcr,dr->kc", shares, counts)
        return self.metric.of_counts(right, predicted, members.sum((0, 1)))
