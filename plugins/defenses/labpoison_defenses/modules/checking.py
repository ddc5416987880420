"""Compare each way of running a module with the module itself, in outputs and gradients."""

import copy
import logging
from functools import cache, lru_cache
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional
from torch.nn.parameter import is_lazy
from torch.overrides import TorchFunctionMode

from labpoison_core import DefenderView, Field, Graph
from labpoison_core.methods import seeded
from labpoison_core.nn import field_of
from labpoison_defenses.modules.wrapper import Shortcuts, WrappedModule

NODES, SCORED = 150, 12
TOLERANCE = 1e-3
SEEDS = 2  # A rounding error at the kink of a ReLU can change a gradient, but seldom twice.


def safe_shortcuts(model: WrappedModule, view: DefenderView) -> Shortcuts:
    """Return the fastest way that agrees with the module, on a part of the graph if it can."""
    whole = field_of(view.graph, view.train_nodes[:SCORED], view.device)
    for field in (_sample(view.graph, view.device), whole):
        expected = [_trace(model, Shortcuts.NONE, field, 0)]
        if expected[0] is None:
            continue  # It may have a weight for each node.
        for way in (Shortcuts.ALL, Shortcuts.FEATURES):
            for seed in range(SEEDS):
                if seed == len(expected):
                    expected.append(_trace(model, Shortcuts.NONE, field, seed))
                if _agree(_trace(model, way, field, seed), expected[seed]):
                    return _announced(type(model.module).__name__, way)
        break
    return _announced(type(model.module).__name__, Shortcuts.NONE)


@cache
def _announced(module: str, way: Shortcuts) -> Shortcuts:
    if way is not Shortcuts.ALL:
        message = "%s runs %s, which is slower: the shortcuts could not be shown to agree with it."
        logging.getLogger("labpoison").warning(message, module, way.value)
    return way


@lru_cache(maxsize=1)
def _sample(graph: Graph, device: str) -> Field:
    """Return a few nodes in a small graph of their surroundings."""
    field = Field(
        graph, np.linspace(0, graph.num_nodes - 1, min(SCORED, graph.num_nodes), dtype=int)
    )
    nodes = field.wider.wider.wider.nodes[:NODES]
    part = Graph(graph.adjacency[nodes][:, nodes], graph.features[nodes], True, graph.is_directed)
    return Field(part, np.arange(len(field)), device)


def _scaled(x: Tensor, p: float) -> Tensor:
    """Stand in for dropout, whose random numbers differ between the ways."""
    return x * (1 + p)


class _WithoutRandomDropout(TorchFunctionMode):
    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if func is functional.dropout and kwargs["training"] and 0 < kwargs["p"] < 1:
            scaled = _scaled(args[0], kwargs["p"])
            return args[0].copy_(scaled) if kwargs["inplace"] else scaled
        return func(*args, **kwargs or {})


def _trace(model: WrappedModule, way: Shortcuts, field: Field, seed: int) -> list[Tensor] | None:
    """Return a copy's outputs and gradients in both modes, or None if it fails."""
    found: list[Tensor] = []
    try:
        with seeded(np.random.default_rng(seed), field.device), torch.enable_grad():
            copied = copy.deepcopy(model)
            copied.shortcuts, copied.drop = way, _scaled  # type: ignore[method-assign]
            with torch.no_grad():
                copied.eval()(field)
                weights = [x for x in copied.parameters() if x.requires_grad and not is_lazy(x)]
                for weight in weights:  # A weight that starts at 0 would hide what it multiplies.
                    weight.add_(0.05 * torch.randn(weight.shape[-1:], device=weight.device))
            for is_training in (True, False):
                with _WithoutRandomDropout():
                    output = copied.train(is_training)(field)
                direction = torch.randn(output.shape, device=output.device)
                gradients = torch.autograd.grad(output, weights, direction, materialize_grads=True)
                found += [output.detach(), torch.cat([x.flatten() for x in gradients])]
    except Exception:  # The module's own error appears when it is run as it is written.
        return None
    return found


def _agree(found: list[Tensor] | None, expected: list[Tensor] | None) -> bool:
    if found is None or expected is None:
        return False
    pairs = zip(found, expected, strict=True)
    return all((own - other).norm() <= TOLERANCE * other.norm() for own, other in pairs)
