"""Turn class scores into classes in the way that suits a metric."""

import numpy as np

from labpoison_core.arrays import Floats, Ints
from labpoison_core.contracts import Metric

POWERS = (1.0, 2.0, 0.5, 0.0)  # Of the metric's class weights. Ties go to the earlier.


def decision_weights(metric: Metric, weights: Floats, labels: Ints, scores: Floats) -> Floats:
    """Return the factors for `scores` under which the highest best predicts held-out `labels`.

    They are a power of the metric's class `weights`, so for accuracy they are all 1.
    """
    if metric.ranks or not len(labels) or not np.ptp(weights):
        return weights
    options = (weights**power for power in POWERS)
    return max(options, key=lambda w: metric.for_stopping(labels, (scores * w).argmax(1)))


def skill(labels: Ints, predicted: Ints, num_classes: int) -> float:
    """Return Cohen's kappa: 1 for perfect predictions, and 0 for those that chance would give."""
    shares = [
        np.bincount(each, minlength=num_classes) / len(labels) for each in (labels, predicted)
    ]
    chance = shares[0] @ shares[1]
    return float(((labels == predicted).mean() - chance) / max(1 - chance, 1e-12))
