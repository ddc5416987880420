"""The attack that maximises the number of test errors; see docs/max-error.md."""

from __future__ import annotations

from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np
from numpy.random import Generator

from labpoison_core import GCN, Attack, AttackerView, Flips, NonNegative, Positive
from labpoison_core.arrays import Ints
from labpoison_linear.attacks import MAX_KERNEL_ENTRIES

if TYPE_CHECKING:
    from torch import Tensor

    from labpoison_linear.max_error.surrogate import SurrogateAccuracy

FEW_LABELS = 1000  # With more, the surrogate works in feature space, and no GCN is fitted.

# Short fits with the settings that tuning tends to pick on poisoned labels.
TRIAL_GCNS = [
    GCN(learning_rate=0.1, weight_decay=decay, dropout=0.5, epochs=50) for decay in (5e-3, 5e-4) * 3
]


class MaxError(Attack):
    """Minimise the expected accuracy of a model trained on a random half of the labels.

    Under another ``--metric`` it minimises that: with ``recall``, it hides the positive class.
    It runs gradient descent on soft labels against a kernel ridge surrogate, then chooses among the
    best candidates with short GCN fits. With more than 1000 labels, or a very large graph, it uses
    a low-rank surrogate and fits no GCN.

    Attributes
    ----------
    ridge : float
        L2 regularisation strength of the surrogate, relative to the variance of its features.
    temperature : float
        Softmax temperature of the surrogate's accuracy. Higher values give a smoother objective.
    trust : float
        Weight of the GCN fits in the final choice; the surrogate has weight 1. Use 0 to skip them.

    Examples
    --------
    >>> from labpoison_core import poison
    >>> data = "demo:nodes=120,classes=3,features=30"
    >>> poison(data, attack=MaxError(trust=0), flips=3, labeled=12).flips
    3
    """

    name = "max-error"
    ridge: Positive = 0.45
    temperature: Positive = 0.04
    trust: NonNegative = 0.5

    def propose(self, view: AttackerView, flips: int, rng: Generator) -> Flips:
        surrogate = self.surrogate(view, rng)
        best = self.ranked(surrogate, view, flips, rng)[:1]
        details = {"surrogate_accuracy": float(surrogate.of_labels(best))}
        return replace(view.flips_to(best[0].numpy()), details=details)

    def ranked(
        self, surrogate: SurrogateAccuracy, view: AttackerView, flips: int, rng: Generator
    ) -> Tensor:
        """Return a few poisoned labellings, one per row, with the strongest first."""
        from labpoison_linear.max_error.search import find_candidates

        candidates = find_candidates(surrogate, view, flips)
        scores = surrogate.of_labels(candidates).numpy()
        if self.trust and is_small(view) and len(candidates) > 1:
            seeds = rng.integers(2**62, size=len(TRIAL_GCNS))
            gcn_accuracies = [_gcn_accuracy(view, labels, seeds) for labels in candidates.numpy()]
            scores = scores + self.trust * np.array(gcn_accuracies)
        return candidates[scores.argsort(stable=True)]

    def surrogate(self, view: AttackerView, rng: Generator) -> SurrogateAccuracy:
        """Return the surrogate's score as a function of the labels."""
        from labpoison_linear.max_error.surrogate import KernelAccuracy
        from labpoison_linear.max_error.wide import FeatureSpaceAccuracy

        kind = KernelAccuracy if is_small(view) else FeatureSpaceAccuracy
        return kind(view, self.ridge, self.temperature, rng)


def is_small(view: AttackerView) -> bool:
    """Return whether a surrogate can hold a kernel between all the nodes and the labelled ones."""
    labeled = len(view.train_nodes)
    return labeled <= FEW_LABELS and labeled * view.graph.num_nodes <= MAX_KERNEL_ENTRIES


def _gcn_accuracy(view: AttackerView, labels: Ints, seeds: Ints) -> float:
    """Return the mean test accuracy of `TRIAL_GCNS`, with the attacker's own folds and seeds."""
    accuracies = [
        view.trial_accuracy(gcn, labels, np.random.default_rng(seed))
        for gcn, seed in zip(TRIAL_GCNS, seeds, strict=True)
    ]
    return float(np.mean(accuracies))
