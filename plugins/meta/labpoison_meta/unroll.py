"""Train the victim so that the result can be differentiated with respect to the labels."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor

from labpoison_core import Field, Model
from labpoison_core.nn import call_with
from labpoison_meta.adam import State, adam_step


def _loss(model: Model, field: Field, labels: Tensor, epoch: int) -> Tensor:
    return model.loss(model.encode(field), field, labels, epoch)


@dataclass(frozen=True)
class Unrolled:
    """Differentiable Adam training. Each call starts from the model's initial weights."""

    model: Model
    train: Field
    test: Field
    steps: int
    learning_rate: float
    weight_decay: float

    def test_logits(self, labels: Tensor) -> Tensor:
        """Train on soft `labels`, with dropout, and return the logits of the test nodes."""
        self.model.train()
        states: dict[Tensor, State] = {
            weight: (weight, torch.zeros_like(weight), torch.zeros_like(weight))
            for weight in self.model.parameters()
            if weight.requires_grad
        }
        update_counts = dict.fromkeys(states, 0)
        current = {buffer: buffer.clone() for buffer in self.model.buffers()}
        names = [
            *self.model.named_parameters(remove_duplicate=False),
            *self.model.named_buffers(remove_duplicate=False),
        ]

        def call(use: Callable[..., Tensor], *arguments: Any) -> Any:
            current.update((weight, state[0]) for weight, state in states.items())
            tensors = {name: current.get(tensor, tensor) for name, tensor in names}
            return call_with(self.model, tensors, use, *arguments, tie_weights=False)

        for epoch in range(self.steps):
            loss = call(_loss, self.train, labels, epoch)
            weights = [state[0] for state in states.values()]
            gradients = torch.autograd.grad(loss, weights, create_graph=True, allow_unused=True)
            for key, gradient in zip(states, gradients, strict=True):
                if gradient is not None:
                    update_counts[key] += 1
                    rates = self.learning_rate, self.weight_decay
                    states[key] = adam_step(states[key], gradient, update_counts[key], *rates)
        self.model.eval()
        return call(Model.__call__, self.test)
