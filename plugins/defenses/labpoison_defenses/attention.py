"""The graph attention network."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
import torch
from scipy import sparse
from torch import Tensor
from torch.nn import functional

from labpoison_core import Field, Model
from labpoison_core.nn import Affine, Dropout, Pattern, SparseMatrix, glorot, project

SAFE_SCORE = 30  # Up to this size, a softmax needs no shift to stay within float32.


@dataclass(frozen=True)
class Attention:
    """The messages of a field's neighbours, and each head's weight on each edge."""

    edges: Pattern
    messages: Tensor
    weights: Tensor
    totals: Tensor

    def summed(self, dropout: Callable[[Tensor], Tensor]) -> Tensor:
        """Return the weighted means; shape (len(field), heads, width)."""
        sums = self.edges.times(dropout(self.weights), self.messages)
        return sums.view(*self.totals.shape, -1) * self.totals.reciprocal()[..., None]


def attend(
    messages: Tensor, source: Tensor, target: Tensor, field: Field, slope: float = 0.2
) -> Attention:
    """Weigh the `messages` of ``field.wider`` by the vectors `source` and `target` of each head."""
    (edges, _), (ends, incoming), heads = field.edges, _incidence(field), len(source)
    identity = torch.eye(heads, dtype=source.dtype, device=source.device)
    vectors = torch.stack([source, target], 2)[..., None] * identity[:, None, None]
    halves = project(messages, vectors.view(-1, 2 * heads)).view(-1, heads)
    scores = functional.leaky_relu(ends @ halves, slope)
    if scores.detach().abs().max() > SAFE_SCORE:
        maxima = torch.segment_reduce(scores.detach(), "max", offsets=edges.offsets)
        scores = scores - maxima.index_select(0, edges.rows)
    weights = scores.exp()
    return Attention(edges, messages, weights, incoming @ weights)


class AttentionLayer(Affine):
    """PyG's ``GATConv``, in two stages."""

    def __init__(self, inputs: int, outputs: int, heads: int) -> None:
        super().__init__(inputs, outputs)
        self.source, self.target = glorot(heads, outputs // heads), glorot(heads, outputs // heads)

    def attend(self, x: SparseMatrix | Tensor, field: Field) -> Attention:
        return attend(project(x, self.weight), self.source, self.target, field)

    def aggregate(self, attention: Attention, dropout: Dropout) -> Tensor:
        return attention.summed(dropout.forward).flatten(1) + self.bias


class GATModel(Model):
    """Attention, ELU, dropout, attention. Dropout also applies to the attention coefficients."""

    shares_encoding = True

    def __init__(
        self, features: int, hidden: int, classes: int, dropout: float, heads: int
    ) -> None:
        super().__init__()
        self.first = AttentionLayer(features, hidden, heads)
        self.dropout = Dropout(dropout)
        self.second = AttentionLayer(hidden, classes, 1)

    def encode(self, field: Field) -> Attention:
        return self.first.attend(field.wider.wider.features, field.wider)

    def classify(self, hidden: Attention, field: Field) -> Tensor:
        x = self.dropout.forward(functional.elu(self.first.aggregate(hidden, self.dropout)))
        return self.second.aggregate(self.second.attend(x, field), self.dropout)


@lru_cache(maxsize=32)
def _incidence(field: Field) -> tuple[SparseMatrix, SparseMatrix]:
    """Return the matrices that add up the two ends of each edge, and the edges of each node."""
    edges, _ = field.edges
    offsets, rows, columns = (
        x.numpy(force=True) for x in (edges.offsets, edges.rows, edges.columns)
    )
    count, ends = len(rows), np.c_[2 * columns, 2 * rows + 1].ravel()
    matrices = (
        sparse.csr_array(
            (np.ones(2 * count), ends, 2 * np.arange(count + 1)), (count, 2 * edges.shape[1])
        ),
        sparse.csr_array((np.ones(count), np.arange(count), offsets), (len(field), count)),
    )
    first, second = (SparseMatrix(matrix, field.device, field.dtype) for matrix in matrices)
    return first, second
