"""The graph attention network."""

from functools import lru_cache

import torch
from scipy import sparse
from torch import Tensor, nn
from torch.nn import functional

from labpoison_core import Field, Model
from labpoison_core.nn import Affine, Dropout, glorot
from labpoison_defenses.pattern import Pattern


class Attention(nn.Module):
    """PyG's ``GATConv``, with the heads as the blocks of one block-diagonal matrix."""

    def __init__(self, inputs: int, outputs: int, heads: int) -> None:
        super().__init__()
        self.heads, self.linear = heads, Affine(inputs, outputs)
        self.source, self.target = glorot(heads, outputs // heads), glorot(heads, outputs // heads)

    def attend(self, projected: Tensor, field: Field) -> tuple[Tensor, Tensor]:
        """Return the messages, of shape (heads * nodes, width), and the attention coefficients."""
        edges = _edges(field, self.heads)
        messages = projected.view(len(projected), self.heads, -1).transpose(0, 1).contiguous()
        source = (messages * self.source[:, None]).sum(2).flatten()
        target = (messages[:, : len(field)] * self.target[:, None]).sum(2).flatten()
        scores = source.index_select(0, edges.columns) + target.index_select(0, edges.rows)
        scores = functional.leaky_relu(scores, 0.2)
        maxima = torch.segment_reduce(scores.detach(), "max", offsets=edges.sparse.offsets)
        weights = (scores - maxima.index_select(0, edges.rows)).exp()
        return messages.flatten(0, 1), weights / edges.row_sums(weights).index_select(0, edges.rows)

    def aggregate(self, messages: Tensor, coefficients: Tensor, field: Field) -> Tensor:
        summed = _edges(field, self.heads).times(coefficients, messages)
        return summed.view(self.heads, len(field), -1).transpose(0, 1).flatten(1) + self.linear.bias


class GATModel(Model):
    """Attention, ELU, dropout, attention. Dropout also applies to the attention coefficients."""

    shares_encoding = True

    def __init__(
        self, features: int, hidden: int, classes: int, dropout: float, heads: int
    ) -> None:
        super().__init__()
        self.first = Attention(features, hidden, heads)
        self.dropout = Dropout(dropout)
        self.second = Attention(hidden, classes, 1)

    def encode(self, field: Field) -> tuple[Tensor, Tensor]:
        inner = field.wider
        return self.first.attend(inner.wider.features @ self.first.linear.weight, inner)

    def classify(self, hidden: tuple[Tensor, Tensor], field: Field) -> Tensor:
        messages, coefficients = hidden
        x = functional.elu(self.first.aggregate(messages, self.dropout(coefficients), field.wider))
        messages, coefficients = self.second.attend(
            self.dropout(x) @ self.second.linear.weight, field
        )
        return self.second.aggregate(messages, self.dropout(coefficients), field)


@lru_cache(maxsize=32)
def _edges(field: Field, heads: int) -> Pattern:
    blocks = sparse.block_diag([field.propagation.matrix] * heads)
    return Pattern(sparse.csr_array(blocks), field.device)
