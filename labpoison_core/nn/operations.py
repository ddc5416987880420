"""The operations of a traced step, each with its gradient, on arrays and without autograd."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from functools import lru_cache, partial

import numpy as np
import torch
from numpy.typing import NDArray
from scipy import sparse

from labpoison_core.arrays import Floats
from labpoison_core.nn import kernels, products
from labpoison_core.nn.layers import Dropout
from labpoison_core.nn.sparse import SparseMatrix

Rows = NDArray[np.bool_]


class Value:
    """An array in a trace: a weight, a constant, or the result of an `Operation`."""

    inputs: Sequence[Value] = ()

    def __init__(self, array: Floats, *, is_learnt: bool) -> None:
        self.array, self.is_learnt = array, is_learnt


class Operation(Value, ABC):
    """A value that is computed from its `inputs`. It may overwrite its own arrays in each call."""

    def __init__(self, shape: Sequence[int], *inputs: Value) -> None:
        super().__init__(_zeros(shape), is_learnt=True)
        self.inputs, self.gradient = inputs, _zeros(inputs[0].array.shape)

    @abstractmethod
    def forward(self) -> None:
        """Bring `array` up to date."""

    @abstractmethod
    def backward(self, gradient: Floats) -> Sequence[Floats | None]:
        """Return the gradient of each input, given its own, which it must not change."""

    def narrow(self, rows: Rows) -> Sequence[Rows]:
        """Given the only `rows` of its gradient that are not 0, return those of each input's."""
        return [np.ones(len(each.array), bool) for each in self.inputs]


def _zeros(shape: Sequence[int]) -> Floats:
    """Return zeros that start on a cache line. With NumPy's, a product takes 40% longer."""
    return torch.zeros(shape, dtype=torch.float32).numpy()


class SparseProduct(Operation):
    def __init__(self, matrix: SparseMatrix, dense: Value) -> None:
        super().__init__((matrix.shape[0], dense.array.shape[1]), dense)
        self.matrix, self.product = matrix, _multiplier(matrix, self.array.shape[1])

    def forward(self) -> None:
        self.product(self.inputs[0].array, self.array)

    def backward(self, gradient: Floats) -> Sequence[Floats]:
        self.transposed_product(gradient, self.gradient)
        return [self.gradient]

    def narrow(self, rows: Rows) -> Sequence[Rows]:
        """Leave out the rows that only the validation nodes depend on."""
        transposed = self.matrix.T if rows.all() else _transposed(self.matrix, rows.tobytes())
        self.transposed_product = _multiplier(transposed, self.array.shape[1])
        return [np.diff(transposed.matrix.indptr) > 0]


def _multiplier(matrix: SparseMatrix, width: int) -> Callable[[Floats, Floats], None]:
    offsets, columns = (x.numpy().view(np.uint32) for x in (matrix.offsets, matrix.columns))
    values = matrix.values.numpy().reshape(-1, 1)
    return partial(products.product, *products.strips_for(width), offsets, columns, values)


@lru_cache(maxsize=20)  # All tuning trials use the same folds.
def _transposed(matrix: SparseMatrix, rows: bytes) -> SparseMatrix:
    kept = sparse.diags_array(np.frombuffer(rows, bool).astype(np.float32)) @ matrix.matrix
    return SparseMatrix(sparse.csr_array(kept.T))


class DenseProduct(Operation):
    def __init__(self, left: Value, right: Value) -> None:
        super().__init__((len(left.array), right.array.shape[1]), left, right)

    def forward(self) -> None:
        np.matmul(self.inputs[0].array, self.inputs[1].array, out=self.array)

    def backward(self, gradient: Floats) -> Sequence[Floats | None]:
        left, right = self.inputs
        for_left = np.matmul(gradient, right.array.T, out=self.gradient) if left.is_learnt else None
        return for_left, left.array.T @ gradient

    def narrow(self, rows: Rows) -> Sequence[Rows]:
        return rows, np.ones(len(self.inputs[1].array), bool)


class Bias(Operation):
    def __init__(self, x: Value, bias: Value) -> None:
        super().__init__(x.array.shape, x, bias)
        self.gradient = np.zeros_like(bias.array)

    def forward(self) -> None:
        kernels.add_bias(self.inputs[0].array, self.inputs[1].array, self.array)

    def backward(self, gradient: Floats) -> Sequence[Floats]:
        kernels.sum_rows(gradient, self.gradient)
        return gradient, self.gradient

    def narrow(self, rows: Rows) -> Sequence[Rows]:
        return rows, np.ones(len(self.gradient), bool)


class Elementwise(Operation):
    def __init__(self, *inputs: Value) -> None:
        super().__init__(inputs[0].array.shape, *inputs)

    def narrow(self, rows: Rows) -> Sequence[Rows]:
        return [rows] * len(self.inputs)


class ReLU(Elementwise):
    def forward(self) -> None:
        x = self.inputs[0].array.ravel()
        kernels.where_positive(x, x, self.array.ravel())

    def backward(self, gradient: Floats) -> Sequence[Floats]:
        kernels.where_positive(self.array.ravel(), gradient.ravel(), self.gradient.ravel())
        return [self.gradient]


class Drop(Elementwise):
    def __init__(self, layer: Dropout, x: Value) -> None:
        super().__init__(x)
        self.draw, self.settings = layer.draw, (layer.threshold, 1 / (1 - layer.probability))

    def forward(self) -> None:
        self.draws = self.draw(self.array.size)
        kernels.drop(self.inputs[0].array.ravel(), self.draws, *self.settings, self.array.ravel())

    def backward(self, gradient: Floats) -> Sequence[Floats]:
        kernels.drop(gradient.ravel(), self.draws, *self.settings, self.gradient.ravel())
        return [self.gradient]


class WeightedSum(Elementwise):
    def __init__(self, *terms: tuple[float, Value]) -> None:
        super().__init__(*(value for _, value in terms))
        self.factors = [factor for factor, _ in terms]

    def forward(self) -> None:
        first, *rest = map(_scaled, self.factors, (each.array for each in self.inputs), strict=True)
        self.array = sum(rest, first)

    def backward(self, gradient: Floats) -> Sequence[Floats]:
        return [_scaled(factor, gradient) for factor in self.factors]


def _scaled(factor: float, x: Floats) -> Floats:
    return x if factor == 1 else factor * x


class FirstRows(Operation):
    def __init__(self, x: Value, count: int) -> None:
        super().__init__(x.array[:count].shape, x)

    def forward(self) -> None:
        self.array = self.inputs[0].array[: len(self.array)]

    def backward(self, gradient: Floats) -> Sequence[Floats]:
        self.gradient[: len(gradient)] = gradient
        return [self.gradient]

    def narrow(self, rows: Rows) -> Sequence[Rows]:
        return [np.pad(rows, (0, len(self.gradient) - len(rows)))]


class SideBySide(Elementwise):
    def __init__(self, *inputs: Value) -> None:
        super().__init__(*inputs)
        self.array = np.hstack([each.array for each in inputs])
        self.ends = np.cumsum([each.array.shape[1] for each in inputs[:-1]])

    def forward(self) -> None:
        np.concatenate([each.array for each in self.inputs], axis=1, out=self.array)

    def backward(self, gradient: Floats) -> Sequence[Floats]:
        return [np.ascontiguousarray(part) for part in np.hsplit(gradient, self.ends)]


class CrossEntropy(Operation):
    """Training needs only its gradient, so its value is not computed."""

    def __init__(self, logits: Value, targets: Floats) -> None:
        super().__init__((1,), logits)
        self.targets, self.rows = targets / targets.sum(), np.flatnonzero(targets.any(1))

    def forward(self) -> None:
        pass

    def backward(self, gradient: Floats) -> Sequence[Floats]:
        logits, scale = self.inputs[0].array, gradient[0]
        kernels.cross_entropy_gradient(logits, self.rows, self.targets, scale, self.gradient)
        return [self.gradient]

    def narrow(self, rows: Rows) -> Sequence[Rows]:
        return [self.targets.any(1)]
