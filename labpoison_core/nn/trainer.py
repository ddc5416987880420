"""Train a model with Adam and early stopping."""

import copy
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from scipy.special import softmax
from torch import Tensor

from labpoison_core.arrays import Floats, Ints
from labpoison_core.contracts.metrics import inverse_frequencies
from labpoison_core.contracts.view import DefenderView
from labpoison_core.errors import DivergedError, LabpoisonError
from labpoison_core.methods.settings import annotation_of
from labpoison_core.methods.state import seeded
from labpoison_core.nn.adam import Adam
from labpoison_core.nn.building import build_model
from labpoison_core.nn.eager import EagerSteps
from labpoison_core.nn.field import Field, field_of
from labpoison_core.nn.model import Model
from labpoison_core.nn.recipe import Recipe
from labpoison_core.nn.stack import ModelStack
from labpoison_core.nn.tracing import TracedSteps, UntraceableError

LEAST_GAIN = 0.01  # That restarts the patience, if the score is smooth and so can creep up.


@dataclass(frozen=True)
class TrainedModel:
    """A trained `Model`, as a `Predictor`.

    Attributes
    ----------
    model
        In evaluation mode, with the weights of its best epoch.
    view
        What it was trained on.
    epochs
        How many were run in all.
    """

    model: Model
    view: DefenderView
    epochs: int

    def logits(self, nodes: Ints) -> Floats:
        """Return the logits of `nodes`; shape (len(nodes), num_classes)."""
        distinct, places = np.unique(nodes, return_inverse=True)
        with torch.no_grad():
            logits: Tensor = self.model(field_of(self.view.graph, distinct, self.view.device))
        return logits.numpy(force=True)[places]

    def class_scores(self, nodes: Ints) -> Floats:
        """Return the probabilities of the classes; shape (len(nodes), num_classes)."""
        return softmax(self.logits(nodes).astype(float), axis=1)

    def predict(self, nodes: Ints) -> Ints:
        """Return the class index of each of `nodes`."""
        return self.logits(nodes).argmax(1)


class _Fit:
    """One model's labels, and its best epoch so far."""

    def __init__(self, defense: Recipe, view: DefenderView, nodes: Ints) -> None:
        if not len(view.train_nodes):
            raise LabpoisonError(f"{defense.name} has no labels to train on.")
        self.defense, self.view, self.model = defense, view, build_model(defense, view)
        targets = torch.zeros(len(nodes), view.num_classes)
        targets[np.searchsorted(nodes, view.train_nodes), view.train_labels.copy()] = 1
        targets *= torch.tensor(_class_weights(defense, self.model, view), dtype=targets.dtype)
        self.targets = targets.to(view.device)
        self.validation = np.searchsorted(nodes, view.validation_nodes)
        self.best: dict[str, Tensor] | None = None
        self.best_score, self.to_beat, self.last_gain, self.epochs = -1.0, -1.0, 0, 0

    def should_continue(self, logits: Floats, epoch: int) -> bool:
        self.epochs = epoch
        if not np.isfinite(logits).all():
            return False
        score = self._validation_score(logits[self.validation]) if len(self.validation) else 1.0
        if score > self.to_beat:
            least = 0 if self.view.metric.name == "accuracy" else LEAST_GAIN
            self.to_beat, self.last_gain = score + least, epoch
        if score > self.best_score:
            self.best_score = score
            self.best = {key: _copied(x) for key, x in self.model.state_dict().items()}
        # No later epoch can beat a perfect score, so waiting would change nothing.
        return epoch - self.last_gain < self.defense.patience and self.to_beat < 1

    def _validation_score(self, logits: Floats) -> float:
        metric, labels = self.view.metric, self.view.validation_labels
        if metric.name == "accuracy":  # The usual case, at a tenth of the cost.
            return np.count_nonzero(logits.argmax(1) == labels) / len(labels)
        return metric.for_stopping(labels, logits.argmax(1), softmax(logits.astype(float), axis=1))

    def result(self) -> TrainedModel:
        if self.best is None:
            raise DivergedError(f"{self.defense.name} diverged: its outputs are not finite.")
        self.model.load_state_dict(self.best)
        return TrainedModel(self.model.eval(), self.view, self.epochs)


def train(defense: Recipe, view: DefenderView, rng: np.random.Generator) -> TrainedModel:
    """Train with Adam until the validation metric has not risen for ``patience`` epochs.

    Only the receptive field of the labelled nodes is computed. If the outputs become NaN, the best
    earlier epoch is kept.

    Parameters
    ----------
    defense
        With plain values for all its settings; see `Method.untuned`.
    view
        The labels. Without validation nodes, every epoch runs and the last weights are kept.
    rng
        Seeds the initial weights and the dropout.
    """
    return train_together(defense, [view], rng)[0]


def train_together(
    defense: Recipe, folds: Sequence[DefenderView], rng: np.random.Generator
) -> list[TrainedModel]:
    """Train a model on each fold of the same labelled nodes; several as one `ModelStack`."""
    first = folds[0]
    nodes = np.union1d(first.train_nodes, first.validation_nodes)
    field = field_of(first.graph, nodes, first.device)
    with seeded(rng, first.device):
        running = fits = [_Fit(defense, fold, nodes) for fold in folds]
        steps = _steps(defense, fits, field)
        for epoch in range(1, defense.epochs + 1):
            steps.train(epoch - 1)
            if not len(first.validation_nodes) and epoch < defense.epochs:
                continue
            each = zip(fits, steps.logits().reshape(len(fits), len(nodes), -1), strict=True)
            running = [
                fit for fit, own in each if fit in running and fit.should_continue(own, epoch)
            ]
            if not running:
                break
    field.check_unchanged()
    return [fit.result() for fit in fits]


def _steps(defense: Recipe, fits: list[_Fit], field: Field) -> EagerSteps | TracedSteps:
    models = [fit.model for fit in fits]
    model = ModelStack(models) if len(fits) > 1 else models[0]
    targets = torch.stack([fit.targets for fit in fits]) if len(fits) > 1 else fits[0].targets
    optimizer = Adam(model.parameters(), defense.learning_rate, defense.weight_decay)
    is_traceable = models[0].traces and models[0].shares_encoding and targets.is_cpu
    if isinstance(model, Model) and is_traceable:
        with suppress(UntraceableError):
            return TracedSteps(model, field, targets, optimizer)
    return EagerSteps(model, models, field, targets, optimizer)


def _class_weights(defense: Recipe, model: Model, view: DefenderView) -> Floats:
    """Return the weights, of which the least is 1."""
    weight, labels, classes = defense.class_weight, view.train_labels, view.num_classes
    is_own = annotation_of(type(defense), "class_weight") != annotation_of(Recipe, "class_weight")
    if is_own or weight == "equal" or (model.own_loss and weight == "auto"):
        return np.ones(classes)
    if model.own_loss:
        raise LabpoisonError(f"{defense.name} has its own loss. Weigh the classes in that.")
    if weight == "auto":
        return view.metric.class_weights(labels, classes)
    if weight == "balanced":
        return inverse_frequencies(labels, classes)
    if len(weight) != classes:
        raise LabpoisonError(f"class_weight needs a number for each of the {classes} classes.")
    return np.array(weight) / min(weight)


def _copied(value: Any) -> Any:
    return value.clone() if isinstance(value, Tensor) else copy.deepcopy(value)
