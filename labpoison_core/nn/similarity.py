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
    """Scale each row to length 1; a zero row stays zero."""
    lengths = np.sqrt(matrix.astype(np.float64).power(2).sum(axis=1))
    scale = sparse.diags_array(1 / np.where(lengths > 0, lengths, 1))
    return sparse.csr_array(scale @ matrix).astype(matrix.dtype)


def inner_products(
    left: Sparse, right: Sparse, dtype: torch.dtype = torch.float32
) -> Iterator[tuple[slice, Tensor]]:
    """Yield ``(block, left @ right[block].T)`` for successive blocks of the rows of `right`."""
    product = SparseMatrix(left, dtype=dtype)
    for start in range(0, right.shape[0], BLOCK):
        block = slice(start, start + BLOCK)
        yield block, product @ torch.from_numpy(right[block].T.toarray(order="C")).to(dtype)


def most_similar(features: Sparse, nodes: Ints, among: Ints, count: int) -> Ints:
    """For each of `nodes`, find the `count` other nodes of `among` with the nearest cosine.

    Returns one row a node, nearest first; rows are shorter if `among` is too small.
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
