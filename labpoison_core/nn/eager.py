"""Train any model, or a stack of them, step by step with autograd."""

from typing import Any

import torch
from torch import Tensor

from labpoison_core.arrays import Floats
from labpoison_core.nn.adam import Adam
from labpoison_core.nn.field import Field
from labpoison_core.nn.model import Model
from labpoison_core.nn.stack import ModelStack


class EagerSteps:
    """Trains `model`, which is the one of `members` or a stack of them all."""

    def __init__(
        self,
        model: Model | ModelStack,
        members: list[Model],
        field: Field,
        targets: Tensor,
        optimizer: Adam,
    ) -> None:
        self.model, self.members, self.field = model, members, field
        self.targets, self.optimizer = targets, optimizer
        self.layers = [layer for member in members for layer in member.modules()]
        self.is_plain = all(type(layer).train is torch.nn.Module.train for layer in self.layers)
        self.is_shared = members[0].shares_encoding
        self.shared = model.encode(field) if self.is_shared else None

    def train(self, epoch: int) -> None:
        self._set_training(True)
        self.optimizer.minimize(self.model.loss(self._hidden(), self.field, self.targets, epoch))
        self._set_training(False)
        self.shared = self.model.encode(self.field) if self.is_shared else None

    def logits(self) -> Floats:
        with torch.no_grad():
            return self.model.classify(self._hidden(), self.field).numpy(force=True)

    def _hidden(self) -> Any:
        return self.shared if self.is_shared else self.model.encode(self.field)

    def _set_training(self, training: bool) -> None:
        """Do as ``Module.train``, without its slow attribute checks if no layer overrides it."""
        for layer in self.layers if self.is_plain else ():
            vars(layer)["training"] = training
        for member in () if self.is_plain else self.members:
            member.train(training)
