"""Train a model with Adam and early stopping."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from labpoison_core.arrays import Floats, Ints
from labpoison_core.contracts import NeuralDefense
from labpoison_core.errors import DivergedError, LabpoisonError
from labpoison_core.nn.adam import Adam
from labpoison_core.nn.field import field_of
from labpoison_core.nn.model import Model
from labpoison_core.nn.stack import Stack
from labpoison_core.nn.state import seeded
from labpoison_core.protocol.views import DefenderView


@dataclass(frozen=True)
class TrainedModel:
    """A model with the weights of its best epoch, after `epochs` steps in all."""

    model: Model
    view: DefenderView
    epochs: int

    def logits(self, nodes: Ints) -> Floats:
        with torch.no_grad():
            logits: Tensor = self.model(field_of(self.view.graph, nodes, self.view.device))
        return logits.numpy(force=True)

    def predict(self, nodes: Ints) -> Ints:
        return self.logits(nodes).argmax(1)


class _Fit:
    """One model's labels, and its best epoch so far."""

    def __init__(self, defense: NeuralDefense, view: DefenderView, nodes: Ints) -> None:
        if not len(view.train_nodes):
            raise LabpoisonError(f"{defense.name} has no labels to train on.")
        self.defense, self.view, self.model = defense, view, defense.build(view).to(view.device)
        targets = torch.zeros(len(nodes), view.num_classes)
        targets[np.searchsorted(nodes, view.train_nodes), view.train_labels.copy()] = 1
        self.targets = targets.to(view.device)
        self.validation = np.searchsorted(nodes, view.validation_nodes)
        self.best: dict[str, Tensor] | None = None
        self.best_correct, self.best_epoch, self.epochs = -1, 0, 0

    def goes_on(self, logits: Floats, epoch: int) -> bool:
        self.epochs = epoch
        if not np.isfinite(logits).all():
            return False
        right = logits.argmax(1)[self.validation] == self.view.validation_labels
        correct = int(np.count_nonzero(right))
        if correct > self.best_correct:
            self.best_correct, self.best_epoch = correct, epoch
            self.best = {key: value.clone() for key, value in self.model.state_dict().items()}
        # No later epoch can beat a perfect score, so waiting would change nothing.
        return epoch - self.best_epoch < self.defense.patience and correct < len(self.validation)

    def result(self) -> TrainedModel:
        if self.best is None:
            raise DivergedError(f"{self.defense.name} diverged: its outputs are not finite.")
        self.model.load_state_dict(self.best)
        return TrainedModel(self.model.eval(), self.view, self.epochs)


def train(defense: NeuralDefense, view: DefenderView, rng: np.random.Generator) -> TrainedModel:
    """Train until validation accuracy has not risen for ``defense.patience`` epochs.

    Only the receptive field of the labelled nodes is computed. Without validation nodes, every
    epoch runs and the last weights stand. If the model turns NaN, the best epoch before stands.
    """
    return train_together(defense, [view], rng)[0]


def train_together(
    defense: NeuralDefense, folds: Sequence[DefenderView], rng: np.random.Generator
) -> list[TrainedModel]:
    """Train a model on each fold of the same labelled nodes; several as one `Stack`."""
    first = folds[0]
    nodes = np.union1d(first.train_nodes, first.validation_nodes)
    field = field_of(first.graph, nodes, first.device)
    with seeded(rng, first.device):
        running = fits = [_Fit(defense, fold, nodes) for fold in folds]
        model = Stack([fit.model for fit in fits]) if len(fits) > 1 else fits[0].model
        targets = torch.stack([fit.targets for fit in fits]) if len(fits) > 1 else fits[0].targets
        optimizer = Adam(model.parameters(), defense.learning_rate, defense.weight_decay)
        layers = [layer for fit in fits for layer in fit.model.modules()]
        hidden = model.encode(field)
        for epoch in range(1, defense.epochs + 1):
            _set_training(layers, True)
            optimizer.minimize(model.loss(hidden, field, targets, epoch - 1))
            _set_training(layers, False)
            hidden = model.encode(field)
            if not len(first.validation_nodes) and epoch < defense.epochs:
                continue
            with torch.no_grad():
                logits = model.classify(hidden, field).numpy(force=True)
            each = zip(fits, logits.reshape(len(fits), len(nodes), -1), strict=True)
            running = [fit for fit, own in each if fit in running and fit.goes_on(own, epoch)]
            if not running:
                break
    return [fit.result() for fit in fits]


def _set_training(layers: list[torch.nn.Module], training: bool) -> None:
    """Do what ``Module.train`` does, without its slow attribute checks."""
    for layer in layers:
        vars(layer)["training"] = training
