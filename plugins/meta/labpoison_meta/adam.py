"""One step of Adam that can be differentiated with respect to its gradient and its state."""

from typing import Any

import numpy as np
import torch
from torch import Tensor

from labpoison_core.arrays import Floats
from labpoison_core.nn import compiled

BETAS, EPSILON = (0.9, 0.999), 1e-8
TINY = 1e-30  # Keeps the derivative of sqrt finite where the gradient is always zero.

type State = tuple[Tensor, Tensor, Tensor]  # A weight, and the means of its gradient and square.


def adam_step(state: State, gradient: Tensor, step: int, rate: float, decay: float) -> State:
    """Return the state after the `step`-th update, counting from 1."""
    correction = (1 - BETAS[1] ** step) ** 0.5
    rate, epsilon = rate * correction / (1 - BETAS[0] ** step), EPSILON * correction
    if _is_compiled(gradient):
        constants = (rate, decay, epsilon, 1 - BETAS[0], 1 - BETAS[1], TINY)
        return _CompiledStep.apply(gradient.new_tensor(constants).numpy(), gradient, *state)
    weight, mean, square = state
    gradient = gradient.add(weight, alpha=decay)
    mean, square = mean.lerp(gradient, 1 - BETAS[0]), square.lerp(gradient**2, 1 - BETAS[1])
    return weight.addcdiv(mean, (square + TINY).sqrt() + epsilon, value=-rate), mean, square


def _is_compiled(gradient: Tensor) -> bool:
    return gradient.is_cpu and gradient.dtype in (torch.float32, torch.float64)


class _CompiledStep(torch.autograd.Function):
    """The same step in one pass over the memory, and its derivative in another."""

    @staticmethod
    def forward(ctx: Any, constants: Floats, *tensors: Tensor) -> tuple[Tensor, ...]:
        inputs = tuple(x.detach().numpy().ravel() for x in tensors)
        outputs = np.empty((4, *tensors[0].shape), constants.dtype)
        ctx.constants, ctx.kept = constants, outputs.reshape(4, -1)
        _forward(constants, *inputs, *ctx.kept)
        return tuple(torch.from_numpy(outputs[index, ...]) for index in (1, 2, 3))

    @staticmethod
    def backward(ctx: Any, *gradients: Tensor) -> tuple[Tensor | None, ...]:
        outputs = np.empty((4, *gradients[0].shape), ctx.constants.dtype)
        given = (x.numpy().ravel() for x in gradients)
        _backward(ctx.constants, ctx.kept[0], *ctx.kept[2:], *given, *outputs.reshape(4, -1))
        return None, *(torch.from_numpy(outputs[index, ...]) for index in range(4))


@compiled
def _forward(constants: Floats, *arrays: Floats) -> None:
    rate, decay, epsilon, first, second, tiny = constants
    gradient, weight, mean, square, decayed, new_weight, new_mean, new_square = arrays
    for i in range(len(weight)):
        decayed[i] = g = gradient[i] + decay * weight[i]
        new_mean[i] = m = mean[i] + first * (g - mean[i])
        new_square[i] = v = square[i] + second * (g * g - square[i])
        new_weight[i] = weight[i] - rate * m / (np.sqrt(v + tiny) + epsilon)


@compiled
def _backward(constants: Floats, *arrays: Floats) -> None:
    """Given the gradients of the new state, write those of the step's four inputs."""
    rate, decay, epsilon, first, second, tiny = constants
    decayed, mean, square, of_weight, of_mean, of_square = arrays[:6]
    for_gradient, for_weight, for_mean, for_square = arrays[6:]
    for i in range(len(mean)):
        root = np.sqrt(square[i] + tiny)
        pull = rate * of_weight[i] / (root + epsilon)
        m = of_mean[i] - pull
        v = of_square[i] + pull * (mean[i] / (root + epsilon)) / (root + root)
        for_gradient[i] = g = first * m + (second + second) * decayed[i] * v
        for_weight[i] = of_weight[i] + decay * g
        for_mean[i], for_square[i] = m - first * m, v - second * v
