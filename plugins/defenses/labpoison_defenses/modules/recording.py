"""Record what a module does to matrices of nodes, and compute them only once they are needed."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any
from weakref import ref

import torch
from torch import Tensor, nn
from torch.nn import functional
from torch.overrides import TorchFunctionMode

from labpoison_core import Field
from labpoison_core.nn import Pattern
from labpoison_defenses.modules.steps import Step, features

Drop = Callable[[Tensor, float], Tensor]

# Operations by their names, without underscores.
_METADATA = {"size", "dim", "shape", "ndim", "dtype", "device", "len", "numel", "layout"}
_METADATA |= {"is_sparse", "is_cuda", "is_floating_point", "new_zeros", "new_ones", "new_empty"}
_CONVERSIONS = {"float", "double", "to", "contiguous", "cpu", "type", "type_as"}
_SUMS, _PRODUCTS = {"add", "radd", "iadd", "sub", "rsub", "isub"}, {"mul", "rmul", "imul"}
_SCALINGS = _PRODUCTS | {"div", "truediv", "itruediv", "neg", "clone"}
_ELEMENTWISE = _SUMS | _SCALINGS | {"relu", "elu", "leaky_relu", "gelu", "silu", "selu", "prelu"}
_ELEMENTWISE |= {"tanh", "sigmoid", "softplus", "mish", "celu", "hardtanh", "exp", "abs"}
_ALONG_AXIS = {"softmax", "log_softmax", "normalize", "cat", "concat"}


@dataclass(frozen=True)
class Gathered:
    """The row of `source` for each of `nodes`, times any `weights`: the messages of a layer."""

    source: Step
    nodes: Tensor
    weights: Tensor | None = None

    def of(self, rows: Tensor) -> Tensor:
        weights = rows.new_ones(len(self.nodes)) if self.weights is None else self.weights
        return Pattern.selecting(self.nodes, len(rows)).times(weights, rows)


class Deferred(Tensor):
    """Stands for a dense matrix. An operation that is not recorded gets its real `value`."""

    recording: Recording
    blank: Tensor  # Has the shape, and no memory.
    content: Step | Gathered | Tensor

    @classmethod
    def __torch_function__(cls, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if _name(func) in _METADATA and isinstance(args[0], Deferred):
            return func(args[0].blank, *args[1:], **kwargs or {})
        return func(*real(args), **real(kwargs or {}))

    def value(self) -> Tensor:
        if not isinstance(content := self.content, Tensor):
            with torch.set_grad_enabled(self.recording.has_gradients):
                step = content if isinstance(content, Step) else content.source
                rows = step.rows(self.recording.whole, is_whole=True)
                # The module may change it in place.
                content = rows.clone() if isinstance(content, Step) else content.of(rows)
            self.content = content
        return content


def real(value: Any) -> Any:
    """Return `value` with each placeholder computed."""
    if isinstance(value, Deferred):
        return value.value()
    if type(value) in (list, tuple):
        return type(value)(map(real, value))
    return {key: real(x) for key, x in value.items()} if type(value) is dict else value


def _name(func: Any) -> str:
    name = getattr(func, "__name__", "")
    return str(func.__self__.__name__ if name == "__get__" else name.strip("_"))


def content_of(value: object) -> Step | Gathered | None:
    """Return what a placeholder stands for, if that is not computed yet."""
    is_waiting = isinstance(value, Deferred) and not isinstance(value.content, Tensor)
    return value.content if is_waiting else None  # type: ignore[attr-defined]


def kept(value: Any) -> Any:
    """Return an operand as it is now, for a step that is computed later."""
    return value.clone() if type(value) in (Tensor, Deferred) else value


class Recording(TorchFunctionMode):
    """One forward pass. Each handler returns None for a use that it does not know."""

    def __init__(self, whole: Field, drop: Drop) -> None:
        super().__init__()
        self.whole, self.drop, self.has_gradients = whole, drop, torch.is_grad_enabled()
        self.size, self.placeholders = len(whole), list[ref[Deferred]]()
        # If an operation ever reads a placeholder itself, the result is visibly wrong.
        self.nan = torch.full((), torch.nan, dtype=whole.dtype, device=whole.device)
        self.features = features(whole.graph.num_features, not isinstance(whole.features, Tensor))

    def defer(self, content: Step | Gathered) -> Deferred:
        if isinstance(content, Step):
            blank = self.nan.expand(self.size, content.width)
        else:
            blank = self.nan.expand(content.nodes.shape[0], content.source.width)
        deferred = blank.as_subclass(Deferred)
        deferred.recording, deferred.blank, deferred.content = self, blank, content
        self.placeholders.append(ref(deferred))
        return deferred

    def step_of(self, value: object) -> Step | None:
        """Return the step of a matrix with a row for each node."""
        if self.has_gradients != torch.is_grad_enabled():
            return None
        if content := content_of(value):
            return content if isinstance(content, Step) else None
        if type(value := real(value)) not in (Tensor, nn.Parameter) or not self._is_plain(value):
            return None
        return Step.of(kept(value)) if value.dim() == 2 and len(value) == self.size else None

    def finish(self, output: Any, field: Field) -> Tensor:
        """Return the rows of `field`. Whatever the module has stored is computed in full."""
        for deferred in (each() for each in self.placeholders):
            if deferred is not output and content_of(deferred) not in (None, self.features):
                real(deferred)
        if isinstance(step := content_of(output), Step):
            return step.rows(field)
        return real(output)[field.nodes]

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        name, kwargs, found = _name(func), kwargs or {}, None
        if name in _METADATA or not args or self.has_gradients != torch.is_grad_enabled():
            pass
        elif func is functional.dropout:
            found = self._dropout(*args, **kwargs)
        elif name == "index_select" and len(args) == 3:
            found = self._gather(*args)
        elif Deferred in types and "out" not in kwargs:
            found = self._record(func, name, args, kwargs)
        return func(*args, **kwargs) if found is None else found

    def _record(self, func: Any, name: str, args: Any, kwargs: dict[str, Any]) -> Tensor | None:
        first = args[0]
        if name in _CONVERSIONS and content_of(first):
            blanks = [x.blank[:0] if isinstance(x, Deferred) else x for x in args]
            return first if func(*blanks, **kwargs) is blanks[0] else None
        if name == "linear" and not kwargs:
            return self._linear(*args)
        if name in ("matmul", "mm") and len(args) == 2 and not content_of(args[1]):
            return self._linear(first, args[1].T) if args[1].dim() == 2 else None
        is_in_place = kwargs.get("inplace") or func.__name__.startswith("__i")
        is_in_place = is_in_place or func.__name__ == f"{name}_"
        if name in _PRODUCTS and not is_in_place and (weighed := self._weigh(*args)) is not None:
            return weighed
        if not _is_by_rows(name, args, kwargs) or (is_in_place and not content_of(first)):
            return None
        if (step := self._by_rows(func, name, args, kwargs, is_in_place)) is None:
            return None
        return self._replacing(first, step) if is_in_place else self.defer(step)

    def _is_plain(self, tensor: Any) -> bool:
        return bool(tensor.dtype == self.whole.dtype and tensor.layout == torch.strided)

    def _replacing(self, deferred: Deferred, step: Step) -> Deferred:
        deferred.content = step
        return deferred

    def _dropout(self, x: Any, p: float, training: bool, inplace: bool) -> Tensor | None:
        if not training or not p:
            return x
        if not 0 < p < 1 or not self._is_plain(x):
            return None
        if not isinstance(source := content_of(x), Step):
            return x.copy_(self.drop(real(x), p)) if inplace else self.drop(real(x), p)
        if source is self.features and source.project:
            step = features(source.width, True, self.drop(self.whole.features.values, p))  # type: ignore[arg-type]
        else:
            step = Step(source.width, lambda _, rows: self.drop(rows, p), (source,))
        return self._replacing(x, step) if inplace else self.defer(step)

    def _linear(self, x: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor | None:
        if not isinstance(source := content_of(x), Step) or isinstance(weight, Deferred):
            return None
        if weight.dim() != 2 or weight.shape[1] != source.width or not self._is_plain(weight):
            return None
        step, bias = source.linear(weight), kept(bias)
        if bias is not None:
            step = Step(step.width, lambda _, rows: rows + bias, (step,))
        return self.defer(step)

    def _gather(self, x: Tensor, axis: int, nodes: Tensor) -> Tensor | None:
        source = self.step_of(x) if axis in (0, -2) and nodes.dim() == 1 else None
        return self.defer(Gathered(source, kept(nodes))) if source else None

    def _weigh(self, *factors: Any) -> Tensor | None:
        for messages, weights in (factors, factors[::-1]):
            if not isinstance(gathered := content_of(messages), Gathered):
                continue
            if type(weights) is Tensor and weights.shape == (len(gathered.nodes), 1):
                earlier = 1 if gathered.weights is None else gathered.weights
                combined = replace(gathered, weights=weights[:, 0] * earlier)
                return self.defer(combined) if self._is_plain(weights) else None
        return None

    def _by_rows(
        self, func: Any, name: str, args: Any, kwargs: dict[str, Any], is_in_place: bool
    ) -> Step | None:
        """Return the step of an operation that treats each row by itself."""
        is_list = name in ("cat", "concat")
        operands, rest = (args[0], args[1:]) if is_list else (args, ())
        parts = [self.step_of(x) or x for x in operands]
        others = [x for x in (*parts, *kwargs.values()) if isinstance(x, Tensor)]
        if any(type(x) is Deferred or not self._is_plain(x) or _has_rows(x) for x in others):
            return None
        parts, kwargs = list(map(kept, parts)), {key: kept(x) for key, x in kwargs.items()}
        widths = [x.width for x in parts if isinstance(x, Step)]
        width = sum(widths) if is_list else max(widths + [x.numel() for x in others])

        def build(parts: list[Any], width: int) -> Step:
            def compute(_: Field, *values: Tensor) -> Tensor:
                rows = iter(values)
                given = [next(rows) if isinstance(x, Step) else x for x in parts]
                given[0] = given[0].clone() if is_in_place else given[0]
                return func(given, *rest, **kwargs) if is_list else func(*given, **kwargs)

            return Step(width, compute, tuple(x for x in parts if isinstance(x, Step)))

        step = build(parts, width)
        if _is_linear(name, parts, kwargs, width):
            step.project = lambda weight: build(
                [x.linear(weight) if isinstance(x, Step) else x for x in parts], len(weight)
            )
        return step


def _has_rows(tensor: Tensor) -> bool:
    return tensor.dim() > 2 or (tensor.dim() == 2 and len(tensor) > 1)


def _is_by_rows(name: str, args: Any, kwargs: dict[str, Any]) -> bool:
    if name in _ALONG_AXIS:
        return kwargs.get("dim", args[1] if len(args) == 2 else 0) in (1, -1)
    if name == "batch_norm":
        return kwargs.get("training") is False
    return len(args[1]) == 1 if name == "layer_norm" else name in _ELEMENTWISE


def _is_linear(name: str, parts: list[Any], kwargs: dict[str, Any], width: int) -> bool:
    """Return whether it adds up functions of sparse features, or scales one by a number."""
    is_sparse = [isinstance(x, Step) and bool(x.project) and x.width == width for x in parts]
    if name in _SUMS:
        return all(is_sparse)
    numbers = sum(
        isinstance(x, int | float) or (isinstance(x, Tensor) and x.numel() == 1) for x in parts
    )
    is_scaled = is_sparse[0] or (name in _PRODUCTS and any(is_sparse))
    return name in _SCALINGS and is_scaled and numbers == len(parts) - 1 and not kwargs
