"""The form of a differentiable node classifier, and the GCN in that form."""

from abc import ABC, abstractmethod
from typing import Any

from torch import Tensor, nn

from labpoison_core.nn.field import Field
from labpoison_core.nn.layers import Dropout, GraphConv


class Model(nn.Module, ABC):
    """A node classifier in two stages, so that validation and the next step share the first."""

    @abstractmethod
    def encode(self, field: Field) -> Any:
        """Compute everything that comes before the first dropout, in any form."""

    @abstractmethod
    def classify(self, hidden: Any, field: Field) -> Tensor:
        """Turn what `encode` returned into logits, one row for each node of `field`."""

    def forward(self, field: Field) -> Tensor:
        return self.classify(self.encode(field), field)

    def loss(self, hidden: Any, field: Field, targets: Tensor, epoch: int) -> Tensor:
        """Return the training loss of `epoch`, from 0; see `cross_entropy` for `targets`."""
        return cross_entropy(self.classify(hidden, field), targets)


def cross_entropy(logits: Tensor, targets: Tensor) -> Tensor:
    """Average over soft labels: a row of `targets` sums to 1, or to 0 outside the training set."""
    return (logits.log_softmax(1) * (targets / -targets.sum())).sum()


class GCNModel(Model):
    """Convolution, ReLU, dropout, convolution."""

    def __init__(self, features: int, hidden: int, outputs: int, dropout: float) -> None:
        super().__init__()
        self.first = GraphConv(features, hidden)
        self.dropout = Dropout(dropout)
        self.second = GraphConv(hidden, outputs)

    def encode(self, field: Field) -> Tensor:
        inner = field.wider
        return self.first.forward(inner.wider.features, inner.propagation).relu_()

    def classify(self, hidden: Tensor, field: Field) -> Tensor:
        return self.second.forward(self.dropout.forward(hidden), field.propagation)
