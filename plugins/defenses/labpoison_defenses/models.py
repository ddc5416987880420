"""The architectures whose propagation is a constant matrix."""

from functools import lru_cache
from itertools import accumulate

import torch
from scipy import sparse
from torch import Tensor

from labpoison_core import Field, Model
from labpoison_core.nn import Affine, Dropout, GCNModel, PropagatedLinear, SparseMatrix, glorot


def neighbourhoods(field: Field, hops: int) -> list[Field]:
    """Return the neighbourhoods of `field` within `hops`, ..., 1, 0 hops, the largest first."""
    return list(accumulate(range(hops), lambda inner, _: inner.wider, initial=field))[::-1]


class MLPModel(Model):
    shares_encoding = traces = True

    def __init__(self, features: int, hidden: int, classes: int, dropout: float) -> None:
        super().__init__()
        self.first = Affine(features, hidden)
        self.dropout = Dropout(dropout)
        self.second = Affine(hidden, classes)

    def encode(self, field: Field) -> Tensor:
        return self.first(field.features).relu_()

    def classify(self, hidden: Tensor, field: Field) -> Tensor:
        return self.second(self.dropout(hidden))


class SGCModel(Model):
    shares_encoding = traces = True

    def __init__(self, features: int, classes: int, hops: int) -> None:
        super().__init__()
        self.linear, self.hops = Affine(features, classes), hops

    def encode(self, field: Field) -> Tensor:
        outermost, *inner = neighbourhoods(field, self.hops)
        scores = outermost.features @ self.linear.weight
        for layer in inner:
            scores = layer.propagation @ scores
        return scores + self.linear.bias

    def classify(self, hidden: Tensor, field: Field) -> Tensor:
        return hidden


class APPNPModel(Model):
    shares_encoding = traces = True

    def __init__(self, mlp: MLPModel, hops: int, teleport: float) -> None:
        super().__init__()
        self.mlp, self.hops, self.teleport = mlp, hops, teleport

    def encode(self, field: Field) -> Tensor:
        return self.mlp.encode(neighbourhoods(field, self.hops)[0])

    def classify(self, hidden: Tensor, field: Field) -> Tensor:
        outermost, *inner = neighbourhoods(field, self.hops)
        scores = start = self.mlp.classify(hidden, outermost)
        for layer in inner:
            scores = torch.lerp(layer.propagation @ scores, start[: len(layer)], self.teleport)
        return scores


class JKNetModel(GCNModel):
    shares_encoding = traces = True

    def __init__(self, features: int, hidden: int, classes: int, dropout: float) -> None:
        super().__init__(features, hidden, hidden, dropout)
        self.head = Affine(2 * hidden, classes)

    def classify(self, hidden: Tensor, field: Field) -> Tensor:
        first = self.dropout(hidden)
        second = self.dropout(self.second(first, field.propagation).relu_())
        return self.head(torch.cat([first[: len(field)], second], 1))


class SAGEModel(Model):
    shares_encoding = traces = True

    def __init__(self, features: int, hidden: int, classes: int, dropout: float) -> None:
        super().__init__()
        self.first, self.first_root = PropagatedLinear(features, hidden), glorot(features, hidden)
        self.dropout = Dropout(dropout)
        self.second, self.second_root = PropagatedLinear(hidden, classes), glorot(hidden, classes)

    def encode(self, field: Field) -> Tensor:
        inner = field.wider
        neighbours = self.first(inner.wider.features, _mean(inner))
        return (neighbours + inner.features @ self.first_root).relu_()

    def classify(self, hidden: Tensor, field: Field) -> Tensor:
        hidden = self.dropout(hidden)
        return self.second(hidden, _mean(field)) + hidden[: len(field)] @ self.second_root


@lru_cache(maxsize=32)
def _mean(field: Field) -> SparseMatrix:
    scale = sparse.diags_array(1 / field.graph.strength)
    return field.block(sparse.csr_array(scale @ field.graph.adjacency))
