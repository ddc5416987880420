"""The form of a differentiable node classifier, and the GCN in that form."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any, ClassVar

from torch import Tensor, nn

from labpoison_core.errors import LabpoisonError
from labpoison_core.nn.field import Field
from labpoison_core.nn.layers import Dropout, GraphConv


class Model(nn.Module, ABC):
    """A node classifier in two stages.

    Attributes
    ----------
    shares_encoding
        Lets validation and the next training step use one call of `encode`, in evaluation mode.
        Set it only if `encode` is the same in both modes (no dropout, no batch normalisation),
        and `classify` leaves its argument unchanged. Subclasses do not inherit it.
    own_loss
        The defence's `NeuralDefense.loss`, where that is not the cross-entropy.
    """

    shares_encoding: ClassVar[bool] = False
    own_loss: Callable[[Tensor, Tensor, int], Tensor] | None = None

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        cls.shares_encoding = vars(cls).get("shares_encoding", False)

    @abstractmethod
    def encode(self, field: Field) -> Any:
        """Compute the first stage, in any form."""

    @abstractmethod
    def classify(self, hidden: Any, field: Field) -> Tensor:
        """Turn what `encode` returned into logits, one row for each node of `field`."""

    def forward(self, field: Field) -> Tensor:
        return self.classify(self.encode(field), field)

    def loss(self, hidden: Any, field: Field, targets: Tensor, epoch: int) -> Tensor:
        """Return the training loss of `epoch`, from 0; see `cross_entropy` for `targets`."""
        logits = self.classify(hidden, field)
        if self.own_loss is None:
            return cross_entropy(logits, targets)
        is_training = targets.sum(1) > 0.5
        loss = self.own_loss(logits[is_training], targets[is_training], epoch)
        if not isinstance(loss, Tensor) or loss.numel() != 1:
            raise LabpoisonError("A loss must return a tensor of one number, such as a mean.")
        return loss


def cross_entropy(logits: Tensor, targets: Tensor) -> Tensor:
    """Average over soft labels: a row of `targets` sums to 1, or to 0 outside the training set."""
    return (logits.log_softmax(1) * (targets / -targets.sum())).sum()


class GCNModel(Model):
    """Convolution, ReLU, dropout, convolution."""

    shares_encoding = True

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
