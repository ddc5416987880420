"""Sparse products whose entries are learnt, differentiable any number of times."""

from __future__ import annotations

import warnings
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import torch
from numba import njit
from scipy import sparse
from torch import Tensor

from labpoison_core.arrays import Floats, Ints
from labpoison_core.data import Sparse
from labpoison_core.nn import SparseMatrix


class Pattern:
    """A sparsity pattern. The values are passed separately, one for each entry, in CSR order.

    Unlike gather and scatter, its products do not store a feature vector for each entry.
    """

    def __init__(self, matrix: Sparse, device: str = "cpu") -> None:
        self.matrix, self.device = matrix, device
        self.sparse = SparseMatrix(matrix, device)
        self.shape = matrix.shape

    @cached_property
    def rows(self) -> Tensor:
        return torch.repeat_interleave(self.sparse.offsets.diff().long())

    @cached_property
    def columns(self) -> Tensor:
        return self.sparse.columns.long()

    @cached_property
    def _transposed(self) -> tuple[Pattern, Tensor]:
        """The transposed pattern, and the index of each of its entries in this one."""
        matrix = self.matrix
        positions = sparse.csr_array(
            (np.arange(matrix.nnz), matrix.indices, matrix.indptr), self.shape
        )
        flipped = sparse.csr_array(positions.T)
        return Pattern(flipped, self.device), torch.tensor(flipped.data, device=self.device)

    def times(self, values: Tensor, dense: Tensor) -> Tensor:
        """Return the matrix with these values, times `dense`."""
        return _Times.apply(self, values, dense)

    def transposed_times(self, values: Tensor, dense: Tensor) -> Tensor:
        pattern, positions = self._transposed
        return pattern.times(values.index_select(0, positions), dense)

    def dots(self, left: Tensor, right: Tensor) -> Tensor:
        """Return ``left[i] @ right[j]`` for each entry (i, j)."""
        return _Dots.apply(self, left, right)

    def row_sums(self, values: Tensor) -> Tensor:
        return self.times(values, values.new_ones(self.shape[1], 1))[:, 0]


@dataclass(frozen=True)
class Weighted:
    """The matrix diag(left) V diag(right), as a `Propagation`."""

    pattern: Pattern
    values: Tensor
    left: Tensor
    right: Tensor

    @property
    def shape(self) -> tuple[int, ...]:
        return self.pattern.shape

    def __matmul__(self, dense: Tensor) -> Tensor:
        return self.left[:, None] * self.pattern.times(self.values, self.right[:, None] * dense)


class _Times(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, pattern: Pattern, values: Tensor, dense: Tensor) -> Tensor:
        ctx.pattern = pattern
        ctx.save_for_backward(values, dense)
        return pattern.sparse.times(dense, values.detach().contiguous())

    @staticmethod
    def backward(ctx: Any, *gradients: Tensor) -> tuple[Tensor | None, ...]:
        (values, dense), (_, for_values, for_dense) = ctx.saved_tensors, ctx.needs_input_grad
        return (
            None,
            ctx.pattern.dots(gradients[0], dense) if for_values else None,
            ctx.pattern.transposed_times(values, gradients[0]) if for_dense else None,
        )


class _Dots(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, pattern: Pattern, left: Tensor, right: Tensor) -> Tensor:
        ctx.pattern = pattern
        ctx.save_for_backward(left, right)
        compute = _dots_on_cpu if left.is_cpu else _dots_anywhere
        return compute(pattern, left.detach().contiguous(), right.detach().contiguous())

    @staticmethod
    def backward(ctx: Any, *gradients: Tensor) -> tuple[Tensor | None, ...]:
        (left, right), pattern, [gradient] = ctx.saved_tensors, ctx.pattern, gradients
        return None, pattern.times(gradient, right), pattern.transposed_times(gradient, left)


def _dots_anywhere(pattern: Pattern, left: Tensor, right: Tensor) -> Tensor:
    offsets, columns = pattern.sparse.offsets, pattern.sparse.columns
    with warnings.catch_warnings(action="ignore", category=UserWarning):  # "CSR is in beta"
        positions = torch.sparse_csr_tensor(
            offsets, columns, left.new_zeros(len(columns)), pattern.shape, check_invariants=False
        )
    return torch.sparse.sampled_addmm(positions, left, right.T).values()


def _dots_on_cpu(pattern: Pattern, left: Tensor, right: Tensor) -> Tensor:
    """Compute `Pattern.dots` with Numba, several times faster than torch's CPU kernel."""
    if (len(left), len(right), left.shape[1]) != (*pattern.shape, right.shape[1]):
        raise ValueError(f"{left.shape} and {right.shape} do not fit the pattern {pattern.shape}.")
    offsets, columns = (
        x.numpy().view(np.uint32) for x in (pattern.sparse.offsets, pattern.sparse.columns)
    )
    dots = left.new_empty(len(columns))
    _dots(offsets, columns, left.numpy(), right.numpy(), dots.numpy())
    return dots


@njit(cache=True, fastmath={"reassoc", "contract"})  # type: ignore[untyped-decorator]
def _dots(offsets: Ints, columns: Ints, left: Floats, right: Floats, dots: Floats) -> None:
    for row in range(len(left)):
        for entry in range(offsets[row], offsets[row + 1]):
            column, total = columns[entry], dots.dtype.type(0)
            for k in range(left.shape[1]):
                total += left[row, k] * right[column, k]
            dots[entry] = total
