"""Record a model's training step once, and replay it without autograd."""

from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.overrides import TorchFunctionMode

from labpoison_core.arrays import Floats
from labpoison_core.nn import operations
from labpoison_core.nn.adam import Adam
from labpoison_core.nn.field import Field
from labpoison_core.nn.layers import Dropout
from labpoison_core.nn.model import Model, cross_entropy, own_loss_of
from labpoison_core.nn.operations import Operation, Rows, Value
from labpoison_core.nn.sparse import SparseMatrix

_ONE = np.ones(1, np.float32)


class UntraceableError(Exception):
    """The model uses an operation that has no traced form."""


class _Tracer(TorchFunctionMode):
    """Runs the model as usual, and notes each operation on its weights."""

    def __init__(self, weights: list[Tensor]) -> None:
        super().__init__()
        self.values = {x: Value(x.detach().numpy(), is_learnt=True) for x in weights}
        self.recorded: list[Operation] = []

    def take(self) -> list[Operation]:
        recorded, self.recorded = self.recorded, []
        return recorded

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs = kwargs or {}
        operands = [y for x in (*args, *kwargs.values()) for y in (x if type(x) is list else [x])]
        if not any(isinstance(x, Tensor) and x in self.values for x in operands):
            return func(*args, **kwargs)
        if func.__name__ in ("size", "dim", "__len__") or func == Tensor.shape.__get__:  # type: ignore[attr-defined]
            return func(*args, **kwargs)
        if kwargs or (value := self._operation(func, *args)) is None:
            raise UntraceableError(func.__name__)
        # Dropout is not run, so that the trace uses none of its random numbers.
        result = args[1].clone() if func is Dropout.forward else func(*args)
        self.values[result] = value
        return result

    def _operation(self, func: Callable[..., Any], *args: Any) -> Value | None:
        of, keep = self._value, self._keep
        if func is SparseMatrix.__matmul__:
            return keep(operations.SparseProduct(args[0], of(args[1])))
        if func is Dropout.forward:
            return keep(operations.Drop(args[0], of(args[1])))
        if func is cross_entropy and args[1] not in self.values:
            return keep(operations.CrossEntropy(of(args[0]), of(args[1]).array))
        call: tuple[Any, ...] = (func.__name__.strip("_"), *args)
        match call:
            case "matmul", Tensor(ndim=2) as left, Tensor(ndim=2) as right:
                return keep(operations.DenseProduct(of(left), of(right)))
            case "addmm", Tensor(ndim=1) as bias, left, right:
                return keep(
                    operations.Bias(keep(operations.DenseProduct(of(left), of(right))), of(bias))
                )
            case "add", Tensor(ndim=2) as x, Tensor() as bias if bias.shape == x.shape[1:]:
                return keep(operations.Bias(of(x), of(bias)))
            case "add", Tensor() as x, Tensor() as y if x.shape == y.shape:
                return keep(operations.WeightedSum((1, of(x)), (1, of(y))))
            case "lerp", x, y, float(share) if x.shape == y.shape:
                return keep(operations.WeightedSum((1 - share, of(x)), (share, of(y))))
            case "mul" | "rmul", x, float() | int() as factor:
                return keep(operations.WeightedSum((factor, of(x))))
            case "relu", x:
                return keep(operations.ReLU(of(x)))
            case "getitem", x, slice(start=None, stop=int(count), step=None):
                return keep(operations.FirstRows(of(x), count))
            case "cat", list(parts), 1:
                return keep(operations.SideBySide(*map(of, parts)))
        return None

    def _value(self, tensor: Tensor) -> Value:
        if tensor.dtype != torch.float32:
            raise UntraceableError(str(tensor.dtype))
        return self.values.get(tensor) or Value(tensor.contiguous().numpy(), is_learnt=False)

    def _keep(self, operation: Operation) -> Operation:
        self.recorded.append(operation)
        return operation


class TracedSteps:
    """Trains a model whose `traces` is set, with the same numbers as autograd up to rounding."""

    def __init__(self, model: Model, field: Field, targets: Tensor, optimizer: Adam) -> None:
        self.model, self.targets, self.optimizer = model, targets, optimizer
        with torch.no_grad(), _Tracer(optimizer.parameters) as tracer:
            hidden = model.eval().encode(field)
            self.encoding = tracer.take()
            self.output = tracer.values[model.classify(hidden, field)]
            self.evaluation = tracer.take()
            model.train()
            end = (
                model.classify(hidden, field)
                if model.own_loss
                else model.loss(hidden, field, targets, 0)
            )
            self.end, self.training = tracer.values[end], tracer.take()
        self.weights = [tracer.values[weight] for weight in optimizer.parameters]
        self.backwards = self._narrowed(
            targets.any(1).numpy() if model.own_loss else np.ones(1, bool)
        )
        _run(self.encoding)

    def _narrowed(self, rows: Rows) -> list[Operation]:
        """Return the operations that the loss depends on, the last first."""
        needed, order = {self.end: rows}, []
        for operation in reversed(self.encoding + self.training):
            if operation in needed:
                order.append(operation)
                for value, own in zip(
                    operation.inputs, operation.narrow(needed[operation]), strict=True
                ):
                    needed[value] = needed.get(value, False) | own
        return order

    @np.errstate(all="ignore")  # The trainer notices a model that diverges.
    def train(self, epoch: int) -> None:
        _run(self.training)
        gradients = {self.end: self._last_gradient(epoch)}
        for operation in self.backwards:
            found = operation.backward(gradients.pop(operation))
            for value, own in zip(operation.inputs, found, strict=True):
                if own is not None:
                    gradients[value] = gradients[value] + own if value in gradients else own
        found = [gradients.get(weight) for weight in self.weights]
        self.optimizer.step([None if x is None else torch.from_numpy(x) for x in found])
        _run(self.encoding)

    def _last_gradient(self, epoch: int) -> Floats:
        if not self.model.own_loss:
            return _ONE
        logits = torch.tensor(self.end.array, requires_grad=True)
        loss = own_loss_of(self.model.own_loss, logits, self.targets, epoch)
        return torch.autograd.grad(loss, logits)[0].contiguous().numpy()

    @np.errstate(all="ignore")
    def logits(self) -> Floats:
        _run(self.evaluation)
        return self.output.array


def _run(recorded: list[Operation]) -> None:
    for operation in recorded:
        operation.forward()
