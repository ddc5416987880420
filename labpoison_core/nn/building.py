"""Build a defence's model, and refuse one that would not train as its author meant."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import fields
from typing import TYPE_CHECKING
from weakref import WeakValueDictionary

import torch
from torch import Tensor, nn
from torch.nn.parameter import is_lazy

from labpoison_core.errors import LabpoisonError
from labpoison_core.nn.field import field_of
from labpoison_core.nn.model import Model
from labpoison_core.nn.recipe import Recipe

if TYPE_CHECKING:
    from labpoison_core.contracts.view import DefenderView

_MODULE_ATTRIBUTES = frozenset(vars(nn.Module()))
_built: WeakValueDictionary[int, Tensor] = WeakValueDictionary()


def build_model(defense: Recipe, view: DefenderView) -> Model:
    """Return the untrained model of `defense` for `view`, on the view's device, with its loss.

    It raises `LabpoisonError` for a model whose layers would not all train.
    """
    if not isinstance(model := defense.build(view), Model):
        raise LabpoisonError(
            f"{defense.name}'s build must return a labpoison Model. For a torch module, subclass "
            "ModuleDefense."
        )
    model.to(view.device)
    _initialize_lazy_layers(model, view)
    _check_parameters(defense, model)
    if callable(defense.loss) and getattr(defense.loss, "__func__", None) is not Recipe.loss:
        if type(model).loss is Model.loss:
            model.own_loss = defense.loss
        elif "loss" not in (setting.name for setting in fields(defense)):
            raise LabpoisonError(
                f"{defense.name} defines a loss, and so does its {type(model).__name__}. Keep one."
            )
    return model


def _initialize_lazy_layers(model: Model, view: DefenderView) -> None:
    """Call the model in both modes. A layer that neither call reaches stays empty."""
    if not any(map(is_lazy, model.state_dict(keep_vars=True).values())):
        return
    field = field_of(view.graph, view.train_nodes, view.device)
    with torch.no_grad():
        model.eval()(field)
        saved = [(buffer, buffer.clone()) for buffer in model.buffers() if not is_lazy(buffer)]
        model.train()(field)
        for buffer, before in saved:
            buffer.copy_(before)
    for tensor in filter(is_lazy, [*model.parameters(), *model.buffers()]):
        tensor.materialize((0,))


def _check_parameters(defense: Recipe, model: Model) -> None:
    trained = {id(weight): weight for weight in model.parameters() if weight.requires_grad}
    for layer in model.modules():
        for name in vars(layer).keys() - _MODULE_ATTRIBUTES:
            if any(id(weight) not in trained for weight in _weights_in(vars(layer)[name])):
                raise LabpoisonError(
                    f"{type(layer).__name__} has no parameters for the layers in its plain "
                    f"{type(vars(layer)[name]).__name__} '{name}', so they would never train. "
                    "Use torch.nn.ModuleList, ModuleDict or ParameterList."
                )
    if not trained:
        raise LabpoisonError(f"The model of {defense.name} has no parameters to train.")
    if any(key in _built for key in trained):
        raise LabpoisonError(
            f"{defense.name} returned weights that an earlier fit has trained. Build a new model "
            "in each call, or return a copy.deepcopy."
        )
    _built.update(trained)


def _weights_in(value: object) -> Iterator[Tensor]:
    """Yield the trainable weights in plain containers."""
    if isinstance(value, list | tuple | set | dict):
        for item in value.values() if isinstance(value, dict) else value:
            own = item.parameters() if isinstance(item, nn.Module) else [item]
            yield from (x for x in own if isinstance(x, nn.Parameter) and x.requires_grad)
            yield from _weights_in(item)
