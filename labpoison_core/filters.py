"""Defences that rewrite labels, and can stand in front of any other."""

from __future__ import annotations

from abc import abstractmethod
from dataclasses import field, replace
from typing import TYPE_CHECKING

from labpoison_core.contracts import Defense, Predictor
from labpoison_core.errors import LabpoisonError

if TYPE_CHECKING:
    from numpy.random import Generator

    from labpoison_core.arrays import Ints
    from labpoison_core.protocol.views import DefenderView


class Filter(Defense):
    """A defence whose name may be followed by another's, as in ``sift+gat``."""

    @abstractmethod
    def relabel(self, view: DefenderView, rng: Generator) -> Ints:
        """Return ``view.train_labels``, with those that look wrong replaced."""


class Filtered(Defense):
    """`defense`, trained and validated on the labels that `first` leaves.

    The filter is never tuned: it runs once, so no trial is ranked on labels of its own making.
    """

    name = "filtered"
    robust = True
    first: Defense = field(metadata={"tuned": False})
    defense: Defense

    def __post_init__(self) -> None:
        if not isinstance(self.first, Filter):
            raise LabpoisonError(f"'{self.first.label}' is no filter, so no '+' can follow it.")

    @property
    def label(self) -> str:
        return f"{self.first.label}+{self.defense.label}"

    def screen(self, view: DefenderView, rng: Generator) -> tuple[Defense, DefenderView]:
        assert isinstance(self.first, Filter)
        labels = self.first.untuned().relabel(view, rng)
        return self.defense.screen(replace(view, train_labels=labels), rng)

    def fit(self, view: DefenderView, rng: Generator) -> Predictor:
        defense, whole = self.screen(view.pooled(), rng)
        if defense.validates:
            whole = whole.holding_out_nodes(view.validation_nodes)
        return defense.fit_copy(whole, rng)
