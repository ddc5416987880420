"""Train a model with Adam and early stopping."""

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


def train(defense: NeuralDefense, view: DefenderView, rng: np.random.Generator) -> TrainedModel:
    """Train until validation accuracy has not risen for ``defense.patience`` epochs.

    Only the receptive field of the labelled nodes is computed. Without validation nodes, every
    epoch runs and the last weights stand. If the model turns NaN, the best epoch before stands.
    """
    if not len(view.train_nodes):
        raise LabpoisonError(f"{defense.name} has no labels to train on.")
    nodes = np.union1d(view.train_nodes, view.validation_nodes)
    field = field_of(view.graph, nodes, view.device)
    targets = torch.zeros(len(nodes), view.num_classes)
    targets[np.searchsorted(nodes, view.train_nodes), view.train_labels.copy()] = 1
    targets = targets.to(view.device)
    validation = np.searchsorted(nodes, view.validation_nodes)

    with seeded(rng, view.device):
        model = defense.build(view).to(view.device)
        optimizer = Adam(model.parameters(), defense.learning_rate, defense.weight_decay)
        layers = list(model.modules())
        best: dict[str, Tensor] | None = None
        best_correct, best_epoch = -1, 0
        hidden = model.encode(field)
        for epoch in range(1, defense.epochs + 1):
            _set_training(layers, True)
            optimizer.minimize(model.loss(hidden, field, targets, epoch - 1))
            _set_training(layers, False)
            hidden = model.encode(field)
            if not len(validation) and epoch < defense.epochs:
                continue
            with torch.no_grad():
                logits = model.classify(hidden, field).numpy(force=True)
            if not np.isfinite(logits).all():
                break
            correct = int(np.count_nonzero(logits[validation].argmax(1) == view.validation_labels))
            if correct > best_correct:
                best_correct, best_epoch = correct, epoch
                best = {key: value.clone() for key, value in model.state_dict().items()}
            # No later epoch can beat a perfect score, so waiting would change nothing.
            if epoch - best_epoch >= defense.patience or correct == len(validation):
                break
    if best is None:
        raise DivergedError(f"{defense.name} diverged: its outputs are not finite.")
    model.load_state_dict(best)
    return TrainedModel(model, view, epoch)


def _set_training(layers: list[torch.nn.Module], training: bool) -> None:
    """Do what ``Module.train`` does, without its slow attribute checks."""
    for layer in layers:
        vars(layer)["training"] = training
