"""Layers that models are built from."""

from typing import Protocol

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn
from torch.overrides import handle_torch_function, has_torch_function, has_torch_function_unary

from labpoison_core.nn.sparse import SparseMatrix


class Propagation(Protocol):
    """Anything that multiplies a dense matrix from the left, such as a `SparseMatrix`."""

    @property
    def shape(self) -> tuple[int, ...]:
        """Its numbers of rows and columns."""

    def __matmul__(self, dense: Tensor, /) -> Tensor: ...


def glorot(*shape: int) -> nn.Parameter:
    """Return a weight of this `shape` for ``x @ weight``, initialised as in PyG's convolutions."""
    return nn.Parameter(nn.init.xavier_uniform_(torch.empty(shape)))


def project(x: SparseMatrix | Tensor, weight: Tensor) -> Tensor:
    """Return ``x @ weight``. For a tall, narrow result, a CPU is quicker in transposed form."""
    if not isinstance(x, Tensor) or has_torch_function([x, weight]):  # As in a trace.
        return x @ weight
    if x.is_cpu and weight.shape[1] <= 16 and len(x) > 500:
        return (weight.T @ x.T).T.contiguous()
    return x @ weight


class Affine(nn.Module):
    """A linear layer, ``x @ weight + bias``, whose input ``x`` may be a `SparseMatrix`.

    Parameters
    ----------
    inputs, outputs
        It maps the shape (n, inputs) to (n, outputs).
    """

    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        self.weight = glorot(inputs, outputs)
        self.bias = nn.Parameter(torch.zeros(outputs))

    def forward(self, x: SparseMatrix | Tensor) -> Tensor:
        if isinstance(x, Tensor):
            return torch.addmm(self.bias, x, self.weight)
        return (x @ self.weight).add_(self.bias)


class PropagatedLinear(Affine):
    """A GCN layer: ``layer(x, propagation)`` is ``propagation @ x @ weight + bias``.

    It multiplies in the cheaper order.

    Parameters
    ----------
    inputs, outputs
        With a propagation of shape (m, n), it maps the shape (n, inputs) to (m, outputs).
    """

    def forward(self, x: SparseMatrix | Tensor, propagation: Propagation) -> Tensor:  # type: ignore[override]
        rows, columns = propagation.shape
        if isinstance(x, Tensor) and 2 * rows < columns:
            return super().forward(propagation @ x)
        return (propagation @ project(x, self.weight)).add_(self.bias)


class Dropout(nn.Module):
    """Dropout that is many times faster than torch's on a CPU.

    It makes its masks from raw random bits, 16 for each entry. Those are seeded from torch's global
    generator when the layer is built.

    Parameters
    ----------
    probability
        That of setting an entry to zero in training mode.
    """

    def __init__(self, probability: float) -> None:
        super().__init__()
        self.probability = probability
        self.bits = np.random.SFC64(int(torch.randint(2**62, ())))

    @property
    def threshold(self) -> int:
        """The least draw that keeps an entry."""
        return int(self.probability * 2**16)

    def draw(self, size: int) -> NDArray[np.uint16]:
        """Return the random bits for `size` entries."""
        return self.bits.random_raw((size + 3) // 4).view(np.uint16)[:size]

    def forward(self, x: Tensor) -> Tensor:
        if not self.training or not self.probability:
            return x
        if has_torch_function_unary(x):  # Lets a trace see the layer.
            return handle_torch_function(Dropout.forward, [x], self, x)
        if not x.is_cpu:
            return nn.functional.dropout(x, self.probability)
        kept = (self.draw(x.numel()) >= self.threshold).view(np.uint8).astype(np.float32)
        kept *= 1 / (1 - self.probability)
        return x * torch.from_numpy(kept.reshape(x.shape))
