"""Defences that supply a model, and leave its training to the core."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, ClassVar

from labpoison_core.contracts.defense import Defense, Predictor
from labpoison_core.methods.values import Count, Probability, tuned
from labpoison_core.nn.recipe import Recipe

if TYPE_CHECKING:
    from numpy.random import Generator

    from labpoison_core.contracts.view import DefenderView


class NeuralDefense(Recipe, Defense):
    """A defence that defines `build`, and may define `loss`. The core trains its model.

    Training uses Adam and early stopping, with the settings of `Recipe`.

    Attributes
    ----------
    stacks : bool
        Whether the model works under ``torch.func.vmap`` and changes no buffer, so that a GPU can
        train all the folds at once. Subclasses do not inherit it.
    """

    stacks: ClassVar[bool] = False

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        cls.stacks = cls.__dict__.get("stacks", False)

    def fit(self, view: DefenderView, rng: Generator) -> Predictor:
        """Train the model on `view` with the untuned settings, and return a `TrainedModel`."""
        from labpoison_core.nn.trainer import train

        return train(self.untuned(), view, rng)

    def fit_folds(self, folds: list[DefenderView], rngs: list[Generator]) -> list[Predictor]:
        """Train a model on each of `folds`: all at once on a GPU if it `stacks`."""
        from labpoison_core.nn.trainer import train_together

        if folds[0].device == "cpu" or not self.stacks:
            return super().fit_folds(folds, rngs)  # On a CPU, one at a time is faster.
        return list(train_together(self.untuned(), folds, rngs[0]))


class HiddenLayerDefense(NeuralDefense):
    """A `NeuralDefense` whose model has hidden layers.

    Attributes
    ----------
    dropout
        The probability of dropping a hidden unit.
    hidden
        The width of the hidden layers.
    """

    dropout: Probability = tuned(0.5, among=(0.3, 0.5, 0.7))
    hidden: Count = 64
