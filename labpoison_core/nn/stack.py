"""Several models of one kind as a single one, so that each kernel on a GPU serves them all."""

from collections.abc import Callable, Iterator
from typing import Any

from torch import Tensor, nn
from torch.func import functional_call, stack_module_state, vmap

from labpoison_core.nn.field import Field
from labpoison_core.nn.model import Model


class _Caller(nn.Module):
    """Makes any use of a model the `forward` that `functional_call` needs."""

    def __init__(self, model: Model) -> None:
        super().__init__()
        self.model = model

    def forward(self, use: Callable[..., Any], *arguments: Any) -> Any:
        return use(self.model, *arguments)


def call_with(
    model: Model,
    state: dict[str, Tensor],
    use: Callable[..., Any],
    *arguments: Any,
    tie_weights: bool = True,
) -> Any:
    """Return ``use(model, *arguments)``, computed with other weights than the model's own.

    Parameters
    ----------
    model, use, *arguments
        A model, and any function of it.
    state
        The tensors to use as its parameters and buffers, by name.
    tie_weights
        Turn it off, which is quicker, if `state` has every name of each shared tensor.
    """
    prefixed = {f"model.{name}": tensor for name, tensor in state.items()}
    return functional_call(_Caller(model), prefixed, (use, *arguments), tie_weights=tie_weights)


class ModelStack:
    """Has the methods of a `Model`, whose tensors gain a first axis with an entry for each model.

    The models' weights become views of the stack's, so they follow its training.
    """

    def __init__(self, models: list[Model]) -> None:
        self.first = models[0]
        self.weights, self.buffers = stack_module_state(list[nn.Module](models))
        for index, model in enumerate(models):
            for name, weight in model.named_parameters():
                weight.data = self.weights[name].data[index]

    def parameters(self) -> Iterator[Tensor]:
        return iter(self.weights.values())

    def encode(self, field: Field) -> Any:
        return self._each(lambda model: model.encode(field))

    def classify(self, hidden: Any, field: Field) -> Tensor:
        return self._each(lambda model, own: model.classify(own, field), hidden)

    def loss(self, hidden: Any, field: Field, targets: Tensor, epoch: int) -> Tensor:
        return self._each(lambda model, h, t: model.loss(h, field, t, epoch), hidden, targets).sum()

    def _each(self, use: Callable[..., Any], *stacked: Any) -> Any:
        def one(weights: dict[str, Tensor], *own: Any) -> Any:
            return call_with(self.first, weights, use, *own)

        return vmap(one, randomness="different")(self.weights | self.buffers, *stacked)
