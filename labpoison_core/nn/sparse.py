"""Products of a constant sparse matrix and a dense one, differentiable any number of times."""

from functools import cached_property
from typing import Any

import torch
from scipy import sparse
from torch import Tensor
from torch.overrides import handle_torch_function, has_torch_function_unary

from labpoison_core.data.graph import Sparse


class SparseMatrix:
    """A constant sparse matrix for ``matrix @ dense``, differentiable any number of times.

    The product is an ``embedding_bag``, several times faster on a CPU than torch's sparse tensors.

    Parameters
    ----------
    matrix : shape (m, n)
        A SciPy matrix in CSR form. The dense factor has the shape (n, k).
    device, dtype
        Those of the dense factor.

    Examples
    --------
    >>> matrix = SparseMatrix(sparse.csr_array([[0.0, 2.0]]))
    >>> (matrix @ torch.ones(2, 1)).tolist()
    [[2.0]]
    """

    def __init__(
        self, matrix: Sparse, device: str = "cpu", dtype: torch.dtype = torch.float32
    ) -> None:
        self.matrix, self.device, self.dtype = matrix, device, dtype
        self.offsets = torch.as_tensor(matrix.indptr, dtype=torch.int32, device=device)
        self.columns = torch.as_tensor(matrix.indices, dtype=torch.int32, device=device)
        self.values = torch.as_tensor(matrix.data, dtype=dtype, device=device)

    @property
    def shape(self) -> tuple[int, ...]:
        """Its numbers of rows and columns."""
        return self.matrix.shape

    @cached_property
    def T(self) -> SparseMatrix:  # noqa: N802
        """The transposed matrix."""
        return SparseMatrix(sparse.csr_array(self.matrix.T), self.device, self.dtype)

    def times(self, dense: Tensor, values: Tensor) -> Tensor:
        """Multiply `dense`, outside autograd, with `values` in place of the stored entries."""
        dense = dense.detach().contiguous()  # Without a gradient, torch skips its bookkeeping.
        bags = torch.embedding_bag(dense, self.columns, self.offsets, False, 0, False, values, True)
        return bags[0]

    def __matmul__(self, dense: Tensor) -> Tensor:
        if has_torch_function_unary(dense):  # Lets a trace see the product.
            return handle_torch_function(SparseMatrix.__matmul__, [dense], self, dense)
        if torch.func.debug_unwrap(dense) is not dense:  # Under vmap.
            return _StackedProduct.apply(self, dense)
        if dense.requires_grad and torch.is_grad_enabled():
            return _Product.apply(self, dense)
        return self.times(dense, self.values)


class _Product(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, matrix: SparseMatrix, dense: Tensor) -> Tensor:
        ctx.matrix = matrix
        return matrix.times(dense, matrix.values)

    @staticmethod
    def backward(ctx: Any, *gradients: Tensor) -> tuple[None, Tensor]:
        return None, ctx.matrix.T @ gradients[0]


class _StackedProduct(torch.autograd.Function):
    """Under ``vmap``, the factors stand side by side in one ordinary product."""

    @staticmethod
    def setup_context(ctx: Any, inputs: Any, output: Any) -> None:
        """Nothing to keep: that product has its own derivative."""

    @staticmethod
    def vmap(info: Any, in_dims: Any, *inputs: Any) -> tuple[Tensor, int]:
        matrix, stack = inputs[0], inputs[1].movedim(in_dims[1], 1)
        return (matrix @ stack.flatten(1)).unflatten(1, stack.shape[1:]), 1
