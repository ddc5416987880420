"""The form of a differentiable node classifier, and the GCN in that form."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any, ClassVar

from torch import Tensor, nn
from torch.overrides import handle_torch_function, has_torch_function_unary

from labpoison_core.errors import DivergedError, LabpoisonError
from labpoison_core.nn.field import Field
from labpoison_core.nn.layers import Dropout, PropagatedLinear


class Model(nn.Module, ABC):
    """A differentiable node classifier, in two stages, that computes only a receptive field.

    It is a ``torch.nn.Module``; ``model(field)`` returns the logits of the field's nodes.

    Attributes
    ----------
    shares_encoding : bool
        Lets validation and the next training step use one call of `encode`, in evaluation mode.
        Set it only if `encode` is the same in both modes (no dropout, no batch normalisation),
        and `classify` leaves its argument unchanged. Subclasses do not inherit it.
    traces : bool
        Lets a CPU record the training step once, and replay it without autograd. Set it with
        `shares_encoding`, and only if every epoch runs the same operations on the same constants.
        An operation that cannot be recorded switches it off. Subclasses do not inherit it.
    """

    shares_encoding: ClassVar[bool] = False
    traces: ClassVar[bool] = False
    own_loss: Callable[[Tensor, Tensor, int], Tensor] | None = None  # Set by `build_model`.

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        cls.shares_encoding = cls.__dict__.get("shares_encoding", False)
        cls.traces = cls.__dict__.get("traces", False)

    @abstractmethod
    def encode(self, field: Field) -> Any:
        """Compute the first stage for `field`, and return it in any form."""

    @abstractmethod
    def classify(self, hidden: Any, field: Field) -> Tensor:
        """Return logits of shape (len(field), num_classes), given what `encode` returned."""

    def forward(self, field: Field) -> Tensor:
        return self.classify(self.encode(field), field)

    def loss(self, hidden: Any, field: Field, targets: Tensor, epoch: int) -> Tensor:
        """Return the training loss. Override it only for a loss that needs more than the logits.

        Parameters
        ----------
        hidden
            What `encode` returned.
        field
            The training and the validation nodes.
        targets : shape (len(field), num_classes)
            The labels as probabilities, times their class weights, with a row of zeros for each
            validation node.
        epoch
            Counts from 0.
        """
        logits = self.classify(hidden, field)
        if self.own_loss is None:
            return cross_entropy(logits, targets)
        return own_loss_of(self.own_loss, logits, targets, epoch)


def own_loss_of(
    own_loss: Callable[[Tensor, Tensor, int], Tensor], logits: Tensor, targets: Tensor, epoch: int
) -> Tensor:
    """Return a defence's own loss on the training rows."""
    is_training = targets.sum(1) > 0.5
    loss = own_loss(logits[is_training], targets[is_training], epoch)
    if not isinstance(loss, Tensor) or loss.numel() != 1:
        raise LabpoisonError("A loss must return a tensor of one number, such as a mean.")
    if not epoch and not loss.isfinite():
        raise DivergedError(f"The loss is {loss.item()} in the first epoch.")
    return loss


def cross_entropy(logits: Tensor, targets: Tensor) -> Tensor:
    """Return the mean cross-entropy over the training nodes.

    Parameters
    ----------
    logits, targets : shape (n, num_classes)
        A row of `targets` sums to its weight, usually 1, or to 0 for a node that is to be left out.
    """
    if has_torch_function_unary(logits):  # Lets a trace see the loss.
        return handle_torch_function(cross_entropy, [logits], logits, targets)
    return (logits.log_softmax(1) * (targets / -targets.sum())).sum()


class GCNModel(Model):
    """A two-layer GCN: convolution, ReLU, dropout, convolution.

    Parameters
    ----------
    features, hidden, outputs
        The widths of the input, the hidden layer and the output.
    dropout
        The probability of dropping a hidden unit.
    """

    shares_encoding = traces = True

    def __init__(self, features: int, hidden: int, outputs: int, dropout: float) -> None:
        super().__init__()
        self.first = PropagatedLinear(features, hidden)
        self.dropout = Dropout(dropout)
        self.second = PropagatedLinear(hidden, outputs)

    def encode(self, field: Field) -> Tensor:
        inner = field.wider
        return self.first.forward(inner.wider.features, inner.propagation).relu_()

    def classify(self, hidden: Tensor, field: Field) -> Tensor:
        return self.second.forward(self.dropout.forward(hidden), field.propagation)
