"""The attack that aims at the number of errors itself; docs/max-error.md has the method."""

from dataclasses import replace

import numpy as np
from numpy.random import Generator

from labpoison_core import GCN, Attack, AttackerView, Flips, NonNegative, Positive
from labpoison_core.arrays import Ints
from labpoison_linear.attacks import MAX_KERNEL_ENTRIES

FEW_LABELS = 1000  # With more, the surrogate works in feature space, and no real GCN is fitted.

# Short fits with the settings that tuning tends to pick on poisoned labels.
PROBES = [
    GCN(learning_rate=0.1, weight_decay=decay, dropout=0.5, epochs=50) for decay in (5e-3, 5e-4) * 3
]


class MaxError(Attack):
    """The flips that cost a defender with any half of the labels the most accuracy.

    Attributes
    ----------
    ridge
        The surrogate's λ, as a share of the variance of its kernel's features.
    temperature
        How far the surrogate's arg max is smoothed.
    trust
        The weight of short fits of a real GCN in choosing among the finalists, beside 1 for the
        surrogate. With 0, none is run.
    """

    name = "max-error"
    ridge: Positive = 0.45
    temperature: Positive = 0.04
    trust: NonNegative = 0.5

    def propose(self, view: AttackerView, flips: int, rng: Generator) -> Flips:
        from labpoison_linear.max_error.search import finalists
        from labpoison_linear.max_error.surrogate import SmoothAccuracy
        from labpoison_linear.max_error.wide import WideAccuracy

        labeled = len(view.train_nodes)
        is_small = labeled <= FEW_LABELS and labeled * view.graph.num_nodes <= MAX_KERNEL_ENTRIES
        surrogate = (SmoothAccuracy if is_small else WideAccuracy)(
            view, self.ridge, self.temperature, rng
        )
        candidates = finalists(surrogate, view, flips)
        estimates = scores = surrogate.of_labels(candidates).numpy()
        if self.trust and is_small and len(candidates) > 1:
            seeds = rng.integers(2**62, size=len(PROBES))
            real = [_probe(view, labels, seeds) for labels in candidates.numpy()]
            scores = estimates + self.trust * np.array(real)
        best = scores.argmin()
        details = {"surrogate_accuracy": float(estimates[best])}
        return replace(view.flips_to(candidates[best].numpy()), details=details)


def _probe(view: AttackerView, labels: Ints, seeds: Ints) -> float:
    """Return the mean test accuracy of the probes, on folds and weights of the attacker's own."""
    accuracies = [
        view.trial_accuracy(probe, labels, np.random.default_rng(seed))
        for probe, seed in zip(PROBES, seeds, strict=True)
    ]
    return float(np.mean(accuracies))
