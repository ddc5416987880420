"""Adam as one fused call."""

from collections.abc import Iterable
from itertools import compress

import torch
from torch import Tensor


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
        self.each_steps = list(self.steps.unbind())

    def minimize(self, loss: Tensor) -> None:
        """Take one step down the gradient of `loss`. A parameter that it does not use stays."""
        found = torch.autograd.grad(loss, self.parameters, allow_unused=True)
        gradients = [gradient.contiguous() for gradient in found if gradient is not None]
        state = [self.parameters, self.means, self.squares, self.each_steps]
        if len(gradients) == len(found):
            self.steps += 1
        else:
            is_used = [gradient is not None for gradient in found]
            self.steps += self.steps.new_tensor(is_used)
            state = [list(compress(tensors, is_used)) for tensors in state]
        parameters, means, squares, steps = state
        with torch.no_grad():
            torch._fused_adam_(
                parameters,
                gradients,
                means,
                squares,
                [],
                steps,
                lr=self.learning_rate,
                beta1=0.9,
                beta2=0.999,
                weight_decay=self.weight_decay,
                eps=1e-8,
                amsgrad=False,
                maximize=False,
            )
