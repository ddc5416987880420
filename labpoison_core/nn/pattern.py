"""Sparse products whose entries are learnt, differentiable any number of times."""

from collections.abc import Callable
from functools import cached_property
from typing import Any

import numpy as np
import torch
from scipy import sparse
from torch import Tensor

from labpoison_core.arrays import Ints
from labpoison_core.data.graph import Sparse
from labpoison_core.nn import products


class Pattern:
    """The positions of a sparse matrix's entries. Its values are passed to each product.

    Values have the shape (n_entries,), or (n_entries, heads) for several matrices that each
    multiply an equal share of the dense columns. No feature vector is stored for each entry.

    Parameters
    ----------
    offsets, columns
        As ``indptr`` and ``indices`` in SciPy's CSR form, in int32.
    width
        The number of columns.

    Examples
    --------
    >>> pattern = Pattern.of(sparse.csr_array([[0, 1], [1, 1]]))
    >>> pattern.times(torch.tensor([1.0, 2.0, 3.0]), torch.ones(2, 1)).tolist()
    [[1.0], [5.0]]
    """

    def __init__(self, offsets: Tensor, columns: Tensor, width: int) -> None:
        self.offsets, self.columns, self.shape = offsets, columns, (len(offsets) - 1, width)

    @classmethod
    def of(cls, matrix: Sparse, device: str = "cpu") -> Pattern:
        """Return the pattern of `matrix`, on `device`."""
        offsets, columns = (
            torch.tensor(x, dtype=torch.int32, device=device)
            for x in (matrix.indptr, matrix.indices)
        )
        return cls(offsets, columns, matrix.shape[1])

    @classmethod
    def within(
        cls, matrix: Sparse, rows: Ints, columns: Ints | None, device: str
    ) -> tuple[Pattern, Tensor]:
        """Return the pattern of some `rows` and `columns`, and its positions in `matrix`."""
        numbers = np.arange(1, matrix.nnz + 1)
        block = sparse.csr_array((numbers, matrix.indices, matrix.indptr), matrix.shape)[rows]
        block = block if columns is None else block[:, columns]
        return cls.of(block, device), torch.tensor(block.data - 1, device=device)

    @classmethod
    def selecting(cls, columns: Tensor, width: int) -> Pattern:
        """Return the pattern with one entry in each row, in these `columns`."""
        if len(columns) and not 0 <= columns.min() <= columns.max() < width:
            raise IndexError(f"An index is not between 0 and {width - 1}.")
        offsets = torch.arange(len(columns) + 1, dtype=torch.int32, device=columns.device)
        return cls(offsets, columns.to(torch.int32, copy=True).contiguous(), width)

    @cached_property
    def rows(self) -> Tensor:
        """The row of each entry."""
        return torch.repeat_interleave(self.offsets.diff())

    def keeping(self, is_kept: Tensor) -> tuple[Pattern, Tensor]:
        """Return the pattern of the entries where `is_kept`, and their positions in this one."""
        if is_kept.is_cpu:  # NumPy is several times faster.
            positions = torch.from_numpy(np.flatnonzero(is_kept.numpy()))
        else:
            positions = is_kept.nonzero()[:, 0]
        offsets = torch.searchsorted(positions, self.offsets.long(), out_int32=True)
        return Pattern(offsets, self.columns.index_select(0, positions), self.shape[1]), positions

    def times(self, values: Tensor, dense: Tensor, *, transposed: bool = False) -> Tensor:
        """Return the matrix with these `values`, `transposed` if so asked, times `dense`."""
        values = values if values.dim() == 2 else values[:, None]
        return _Times.apply(self, transposed, values, dense)

    def dots(self, left: Tensor, right: Tensor) -> Tensor:
        """Return ``left[i] @ right[j]`` for each entry (i, j)."""
        return _Dots.apply(self, 1, left, right).view(-1)

    def row_sums(self, values: Tensor) -> Tensor:
        """Return the sum of the `values` in each row; shape (n_rows,)."""
        return self.times(values, values.new_ones(self.shape[1], 1)).view(-1)

    def _run(self, kernel: Callable[..., None], width: int, heads: int, *tensors: Tensor) -> Tensor:
        arrays = (x.detach().contiguous().numpy() for x in tensors)
        indices = (x.numpy().view(np.uint32) for x in (self.offsets, self.columns))
        kernel(*products.strips_for(width, heads), *indices, *arrays)
        return tensors[-1]


def _is_compiled(first: Tensor, second: Tensor) -> bool:
    is_float = first.dtype == second.dtype and first.dtype in (torch.float32, torch.float64)
    return first.is_cpu and is_float


class _Times(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: Any, pattern: Pattern, transposed: bool, values: Tensor, dense: Tensor
    ) -> Tensor:
        ctx.pattern, ctx.transposed = pattern, transposed
        ctx.save_for_backward(values, dense)
        (rows, inner), (entries, heads) = pattern.shape[:: -1 if transposed else 1], values.shape
        width, rest = divmod(dense.shape[1], heads)
        if (entries, len(dense), rest) != (len(pattern.columns), inner, 0):
            raise ValueError(f"{values.shape} and {dense.shape} do not fit {pattern.shape}.")
        output, is_compiled = dense.new_empty(rows, dense.shape[1]), _is_compiled(values, dense)
        if is_compiled and not transposed:
            return pattern._run(products.product, width, heads, values, dense, output)
        output.zero_()
        if is_compiled:
            kernel = products.add_transposed_product
            return pattern._run(kernel, width, heads, values, dense, output)
        targets, sources = (pattern.rows, pattern.columns)[:: -1 if transposed else 1]
        messages = dense[sources].unflatten(1, (heads, width)) * values[..., None]
        return output.index_add_(0, targets, messages.flatten(1).to(output))

    @staticmethod
    def backward(ctx: Any, *gradients: Tensor) -> tuple[Tensor | None, ...]:
        (values, dense), (*_, for_values, for_dense) = ctx.saved_tensors, ctx.needs_input_grad
        pattern, gradient = ctx.pattern, gradients[0].contiguous()
        sides = (dense, gradient) if ctx.transposed else (gradient, dense)
        return (
            None,
            None,
            _Dots.apply(pattern, values.shape[1], *sides) if for_values else None,
            _Times.apply(pattern, not ctx.transposed, values, gradient) if for_dense else None,
        )


class _Dots(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, pattern: Pattern, heads: int, left: Tensor, right: Tensor) -> Tensor:
        ctx.pattern = pattern
        ctx.save_for_backward(left, right)
        if (len(left), len(right), left.shape[1]) != (*pattern.shape, right.shape[1]):
            raise ValueError(f"{left.shape} and {right.shape} do not fit {pattern.shape}.")
        if not _is_compiled(left, right):
            return (left[pattern.rows] * right[pattern.columns]).unflatten(1, (heads, -1)).sum(2)
        output = left.new_zeros(len(pattern.columns), heads)
        return pattern._run(products.add_dots, left.shape[1] // heads, heads, left, right, output)

    @staticmethod
    def backward(ctx: Any, *gradients: Tensor) -> tuple[Tensor | None, ...]:
        (left, right), pattern, [gradient] = ctx.saved_tensors, ctx.pattern, gradients
        for_left = _Times.apply(pattern, False, gradient, right)
        return None, None, for_left, _Times.apply(pattern, True, gradient, left)
