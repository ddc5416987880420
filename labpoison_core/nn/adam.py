"""Adam as one fused call."""

from collections.abc import Iterable, Sequence
from itertools import compress
from typing import Any

import torch
from torch import Tensor
from torch.optim.adam import adam

# Private to torch. Without it, the public function gives the same numbers more slowly.
_fused_adam = getattr(torch, "_fused_adam_", None)
_DEFAULTS: dict[str, Any] = {
    "beta1": 0.9,
    "beta2": 0.999,
    "eps": 1e-8,
    "amsgrad": False,
    "maximize": False,
}


class Adam:
    """``torch.optim.Adam(fused=True)`` with less overhead, which matters for small models.

    Parameters
    ----------
    parameters
        The tensors to train. Those that require no gradient are left out.
    learning_rate, weight_decay
        As in torch, whose defaults apply to everything else.

    Examples
    --------
    >>> weight = torch.ones(1, requires_grad=True)
    >>> Adam([weight], learning_rate=0.1).minimize(weight.square().sum())
    >>> round(weight.item(), 3)
    0.9
    """

    def __init__(
        self, parameters: Iterable[Tensor], learning_rate: float, weight_decay: float = 0.0
    ) -> None:
        self.parameters = [parameter for parameter in parameters if parameter.requires_grad]
        self.learning_rate, self.weight_decay = learning_rate, weight_decay
        for parameter in self.parameters:  # The kernel reads all its tensors in one order.
            parameter.data = parameter.data.contiguous()
        self.means = [torch.zeros_like(parameter) for parameter in self.parameters]
        self.squares = [torch.zeros_like(parameter) for parameter in self.parameters]
        self.steps = torch.zeros(len(self.parameters), device=self.parameters[0].device)
        self.each_steps, self.ones = list(self.steps.unbind()), torch.ones_like(self.steps)

    def minimize(self, loss: Tensor) -> None:
        """Take one step down the gradient of `loss`. A parameter that it does not use stays."""
        self.step(torch.autograd.grad(loss, self.parameters, allow_unused=True))

    def step(self, found: Sequence[Tensor | None]) -> None:
        """Take one step, given a gradient or None for each of `parameters`."""
        gradients = [gradient.contiguous() for gradient in found if gradient is not None]
        state = [self.parameters, self.means, self.squares, self.each_steps]
        if len(gradients) < len(found):
            state = [list(compress(x, [each is not None for each in found])) for x in state]
        parameters, means, squares, steps = state
        values = [parameter.detach() for parameter in parameters]
        rates: dict[str, Any] = {"lr": self.learning_rate, "weight_decay": self.weight_decay}
        if _fused_adam is None:
            adam(values, gradients, means, squares, [], steps, fused=True, **rates, **_DEFAULTS)
            return
        is_used = [each is not None for each in found]
        self.steps += self.ones if all(is_used) else self.ones.new_tensor(is_used)
        _fused_adam(values, gradients, means, squares, [], steps, **rates, **_DEFAULTS)
