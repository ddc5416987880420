"""Train the victim so that the result can be differentiated with respect to the labels."""

from dataclasses import dataclass

import torch
from torch import Tensor
from torch.func import functional_call

from labpoison_core import Field, Model
from labpoison_core.nn import call_with

BETAS, EPSILON = (0.9, 0.999), 1e-8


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
        weights: dict[str, Tensor] = {
            name: weight for name, weight in self.model.named_parameters() if weight.requires_grad
        }
        moments = {name: (torch.zeros_like(w), torch.zeros_like(w)) for name, w in weights.items()}
        buffers = {name: buffer.clone() for name, buffer in self.model.named_buffers()}
        update_counts = dict.fromkeys(weights, 0)
        for epoch in range(self.steps):
            loss = call_with(self.model, weights | buffers, _loss, self.train, labels, epoch)
            gradients = torch.autograd.grad(
                loss, list(weights.values()), create_graph=True, allow_unused=True
            )
            for name, gradient in zip(weights, gradients, strict=True):
                if gradient is not None:
                    update_counts[name] += 1
                    weights[name], moments[name] = self._adam(
                        weights[name], gradient, moments[name], update_counts[name]
                    )
        logits: Tensor = functional_call(self.model.eval(), weights | buffers, (self.test,))
        return logits

    def _adam(
        self, weight: Tensor, gradient: Tensor, moments: tuple[Tensor, Tensor], step: int
    ) -> tuple[Tensor, tuple[Tensor, Tensor]]:
        gradient = gradient.add(weight, alpha=self.weight_decay)
        mean = moments[0].lerp(gradient, 1 - BETAS[0])
        square = (moments[1] * BETAS[1]).addcmul_(gradient, gradient, value=1 - BETAS[1])
        correction = (1 - BETAS[1] ** step) ** 0.5
        # The tiny term keeps the derivative of sqrt finite where the gradient is always zero.
        scale = (square + 1e-30).sqrt_() + EPSILON * correction
        rate = self.learning_rate * correction / (1 - BETAS[0] ** step)
        return weight.addcdiv(mean, scale, value=-rate), (mean, square)
