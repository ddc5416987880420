"""What the trainer needs of a defence."""

from __future__ import annotations

from abc import ABC, abstractmethod
from typing import TYPE_CHECKING, Literal

from labpoison_core.methods.settings import Settings
from labpoison_core.methods.values import Count, NonNegative, Positive, tuned

if TYPE_CHECKING:
    from torch import Tensor

    from labpoison_core.contracts.view import DefenderView
    from labpoison_core.nn.model import Model


class Recipe(Settings, ABC):
    """A model, its loss and the settings of its training: the base of `NeuralDefense`.

    Attributes
    ----------
    learning_rate
        Adam's learning rate.
    weight_decay
        Adam's L2 penalty.
    epochs
        The most epochs to train for.
    patience
        Training stops after this many epochs without a higher validation metric.
    class_weight
        The weight of each class in the cross-entropy: ``balanced`` for the inverse of its
        frequency, ``equal``, or a number for each class. ``auto`` suits the metric, and is
        ``equal`` for accuracy. It does not apply to a `loss` of your own.
    """

    learning_rate: Positive = tuned(0.01, among=(0.01, 0.05, 0.08, 0.1))
    weight_decay: NonNegative = tuned(5e-4, among=(0.0, 5e-5, 5e-4, 5e-3))
    epochs: Count = 1000
    patience: Count = 100
    class_weight: Literal["auto", "balanced", "equal"] | tuple[Positive, ...] = "auto"

    @abstractmethod
    def build(self, view: DefenderView) -> Model:
        """Return a new, untrained model for the graph and classes of `view`.

        Torch's global generator is seeded for the call.
        """

    def loss(self, logits: Tensor, targets: Tensor, epoch: int) -> Tensor:
        """Return the training loss as one number; by default the mean cross-entropy.

        Parameters
        ----------
        logits, targets : shape (n_train, num_classes)
            The model's outputs at the training nodes, and their labels as probabilities. The
            rows are in the order of the nodes, the same in every epoch. `targets` is one-hot in
            training. Gradient-based attacks pass soft labels, and differentiate by them.
        epoch
            Counts from 0.
        """
        from labpoison_core.nn.model import cross_entropy

        return cross_entropy(logits, targets)
