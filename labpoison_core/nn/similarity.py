"""Inner products between feature rows, a block at a time, never nodes x nodes at once."""

from collections.abc import Iterator

import numpy as np
import torch
from scipy import sparse
from torch import Tensor

from labpoison_core.arrays import Ints
from labpoison_core.data.graph import Sparse
from labpoison_core.nn.sparse import SparseMatrix

BLOCK = 64  # Columns at a time: few enough for the dense factor to stay in the cache.


def unit_rows(matrix: Sparse) -> Sparse:
    """Return `matrix` with each row scaled to length 1. A row of zeros stays zero."""
    lengths = np.sqrt(matrix.astype(np.float64).power(2).sum(axis=1))
    scale = sparse.diags_array(1 / np.where(lengths > 0, lengths, 1))
    return sparse.csr_array(scale @ matrix).astype(matrix.dtype)


def inner_products(
    left: Sparse, right: Sparse, dtype: torch.dtype = torch.float32
) -> Iterator[tuple[slice, Tensor]]:
    """Compute ``left @ right.T`` in blocks of columns, so that it is never held whole.

    Parameters
    ----------
    left, right : shapes (m, d) and (n, d)
        Sparse matrices.
    dtype
        That of the products.

    Yields
    ------
    block : slice
        Some rows of `right`.
    products : shape (m, len(block))
        Their inner products with every row of `left`.
    """
    product = SparseMatrix(left, dtype=dtype)
    for start in range(0, right.shape[0], BLOCK):
        block = slice(start, start + BLOCK)
        yield block, product @ torch.from_numpy(right[block].T.toarray(order="C")).to(dtype)


def most_similar(features: Sparse, nodes: Ints, among: Ints, count: int) -> Ints:
    """Find each node's nearest neighbours by the cosine of their features.

    Parameters
    ----------
    features : shape (num_nodes, num_features)
        A sparse matrix.
    nodes, among
        The nodes to find neighbours for, and the candidates. No node is its own neighbour.
    count
        How many to find; fewer if `among` is too small.

    Returns
    -------
    shape (len(nodes), count)
        Node indices, the nearest first.
    """
    unit = unit_rows(features)
    count = max(0, min(count, len(among) - bool(np.isin(nodes, among).any())))
    place = np.full(features.shape[0], -1)
    place[among] = np.arange(len(among))
    nearest = np.empty((len(nodes), count), np.intp)
    for block, cosines in inner_products(unit[among], unit[nodes]):
        own = place[nodes[block]]
        cosines[own[own >= 0], np.flatnonzero(own >= 0)] = -torch.inf
        nearest[block] = among[cosines.T.contiguous().topk(count).indices.numpy()]
    return nearest
