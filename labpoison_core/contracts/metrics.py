"""The metrics that tuning maximises, attacks aim at and tables show."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import zip_longest
from typing import Any, Literal, get_args

import numpy as np

from labpoison_core.arrays import Arrays, Floats, Ints
from labpoison_core.errors import LabpoisonError, suggest

MetricName = Literal[
    "accuracy",
    "balanced-accuracy",
    "macro-f1",
    "recall",
    "precision",
    "f1",
    "average-precision",
    "auroc",
]
"""The metrics. All but the first three are of one positive class."""

_OF_ONE_CLASS = get_args(MetricName)[3:]
_RANKING = ("average-precision", "auroc")
_TINY = 1e-12


@dataclass(frozen=True)
class Metric:
    """A measure of predictions, from 0 to 1, as scikit-learn defines it.

    Attributes
    ----------
    name
        One of `MetricName`.
    positive
        The index of the positive class, if there is one.

    Examples
    --------
    >>> Metric("recall", positive=1).score(np.array([0, 1, 1]), np.array([0, 0, 1]))
    0.5
    """

    name: MetricName = "accuracy"
    positive: int | None = None

    @classmethod
    def of(cls, name: MetricName, positive: str | None, class_names: Sequence[str]) -> Metric:
        """Return the metric `name`, given the name of the `positive` class among `class_names`."""
        if positive is None and name in _OF_ONE_CLASS:
            raise LabpoisonError(
                f"--metric {name} needs the class to find, as --positive CLASS. The classes are: "
                f"{', '.join(class_names[:20])}."
            )
        if positive is not None and positive not in class_names:
            raise LabpoisonError(
                f"There is no class '{positive}'. {suggest(positive, class_names)}"
            )
        return cls(name, None if positive is None else class_names.index(positive))

    @property
    def ranks(self) -> bool:
        """Whether it is computed from class scores, and not from predicted classes."""
        return self.name in _RANKING

    def score(self, labels: Ints, predicted: Ints, scores: Floats | None = None) -> float:
        """Return the metric of the `predicted` classes or, if it `ranks`, of the class `scores`.

        Without `scores`, the predicted class has the score 1. If the `labels` lack the positive
        class or all the others, a ranking is as good as chance.
        """
        if not self.ranks:
            return float(self.of_counts(*class_counts(labels, predicted, self.positive)))
        from sklearn.metrics import average_precision_score, roc_auc_score

        wanted = labels == self.positive
        ranking = predicted == self.positive if scores is None else scores[:, self.positive]
        if wanted.all() or not wanted.any():
            return 0.5 if self.name == "auroc" else float(wanted.mean())
        return float(
            (roc_auc_score if self.name == "auroc" else average_precision_score)(wanted, ranking)
        )

    def of_counts(self, right: Any, predicted: Any, actual: Any) -> Any:
        """Return the metric from counts for each class, along the last axis of arrays or tensors.

        The counts may be expected ones, so that an attack can differentiate by them. The mean
        of the two recalls then stands in for AUROC, and F1 for average precision.

        Parameters
        ----------
        right, predicted, actual
            How many items of each class are classified rightly, are predicted, and are there.
        """
        if self.name == "accuracy":
            return right.sum(-1) / actual.sum(-1)
        recall, f1 = right / actual.clip(_TINY), 2 * right / (predicted + actual).clip(_TINY)
        if self.name == "balanced-accuracy":
            return recall.sum(-1) / (actual > 0).sum(-1)
        if self.name == "macro-f1":
            return f1.sum(-1) / ((actual > 0) | (predicted >= 1)).sum(-1)
        if self.name == "auroc":
            false_alarms = (predicted - right) / (actual.sum(-1)[..., None] - actual).clip(_TINY)
            return (1 + recall - false_alarms)[..., self.positive] / 2
        by_class = {"recall": recall, "precision": right / predicted.clip(_TINY)}
        return by_class.get(self.name, f1)[..., self.positive]

    def for_stopping(
        self, labels: Ints, predicted: Ints, probabilities: Floats | None = None
    ) -> float:
        """Return the score by which to choose among a model's epochs or thresholds.

        With a rare class, the `score` moves in large steps and an early epoch wins by luck. So the
        counts are averaged with those expected under the `probabilities`, if they are given.

        Recall alone is highest for a model that calls everything positive, and precision for one
        that hardly ever does. So they are replaced by the F-scores with β = 2 and β = 0.5.
        """
        if self.ranks:
            return self.score(labels, predicted, probabilities)
        last = self.positive if probabilities is None else probabilities.shape[1] - 1
        right: Any
        called: Any
        right, called, actual = class_counts(labels, predicted, last)
        if probabilities is not None:
            own = probabilities[np.arange(len(labels)), labels]
            right = (right + np.bincount(labels, own, len(right))) / 2
            called = (called + probabilities.sum(0)) / 2
        if self.name not in ("recall", "precision"):
            return float(self.of_counts(right, called, actual))
        squared = 4 if self.name == "recall" else 0.25
        return float(
            ((1 + squared) * right / (squared * actual + called).clip(_TINY))[self.positive]
        )

    def class_weights(self, labels: Ints, num_classes: int) -> Floats:
        """Return the weight of each class that suits the metric, given the training `labels`."""
        powers = {"accuracy": 0, "precision": 0, "balanced-accuracy": 1, "recall": 1}
        return inverse_frequencies(labels, num_classes) ** powers.get(self.name, 0.25)


def inverse_frequencies(labels: Ints, num_classes: int) -> Floats:
    """Return the size of the largest class over that of each class; 1 for one without `labels`."""
    counts = np.bincount(labels, minlength=num_classes)
    return counts.max() / np.where(counts, counts, counts.max())


def class_counts(labels: Ints, predicted: Ints, least: int | None) -> tuple[Ints, Ints, Ints]:
    """Return the arguments of `Metric.of_counts`, for the classes up to at `least` that index."""
    size = max(int(labels.max()), int(predicted.max()), least or 0) + 1
    right, called, actual = labels[labels == predicted], predicted[predicted >= 0], labels
    return (
        np.bincount(right, minlength=size),
        np.bincount(called, minlength=size),
        np.bincount(actual, minlength=size),
    )


def score_folds(
    labels: Ints,
    predictions: Ints,
    num_classes: int,
    metric: Metric,
    scores: Sequence[Floats] | None = None,
) -> tuple[dict[str, Any], Arrays]:
    """Return the values and arrays by which a fit job reports its test results.

    Parameters
    ----------
    labels : shape (n_test,)
        The true classes.
    predictions : shape (n_folds, n_test)
        Each fold's predicted classes.
    num_classes, metric
        The number of classes, and the study's metric. With a positive class, its metrics are added.
    scores
        Each fold's class scores, if there is a positive class.

    Returns
    -------
    values : dict
        ``accuracy``, ``fold_accuracies``, and ``scores``: each metric's mean over the folds.
    arrays : dict
        Each class's ``precision``, ``recall``, ``f1`` and ``support``.
    """
    classes, positive = np.arange(num_classes), metric.positive
    counts = [np.stack(class_counts(labels, p, num_classes))[:, classes] for p in predictions]
    right, called, support = np.stack(counts, axis=1)
    recall, precision = right / support.clip(1), right / called.clip(1)
    f1 = 2 * right / (called + support).clip(1)
    accuracies = (predictions == labels).mean(axis=1)
    by_fold: dict[str, Any] = {
        "accuracy": accuracies,
        "balanced-accuracy": recall.mean(axis=1, where=support > 0),
        "macro-f1": f1.mean(axis=1, where=called + support > 0),
    }
    by_class = {"recall": recall, "precision": precision, "f1": f1}
    if positive is not None:
        by_fold |= {name: values[:, positive] for name, values in by_class.items()}
        folds = list(zip_longest(predictions, scores or ()))
        for ranking in (Metric("average-precision", positive), Metric("auroc", positive)):
            by_fold[ranking.name] = [ranking.score(labels, *fold) for fold in folds]
    means = {name: float(np.mean(values)) for name, values in by_fold.items()}
    values = {
        "accuracy": means["accuracy"],
        "fold_accuracies": accuracies.tolist(),
        "scores": means,
    }
    arrays = {name: each.mean(axis=0) for name, each in by_class.items()}
    return values, arrays | {"support": support[0].astype(int)}
