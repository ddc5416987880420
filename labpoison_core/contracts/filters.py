"""Defences that correct labels, and can be put in front of any other."""

from __future__ import annotations

from abc import abstractmethod
from dataclasses import field, replace
from typing import TYPE_CHECKING

import numpy as np

from labpoison_core.contracts.defense import Defense, Predictor
from labpoison_core.contracts.fitting import fit_defense
from labpoison_core.errors import LabpoisonError

if TYPE_CHECKING:
    from numpy.random import Generator

    from labpoison_core.arrays import Ints
    from labpoison_core.contracts.view import DefenderView


class Filter(Defense):
    """A defence that corrects labels. A subclass sets `name` and defines `relabel`.

    ``mine+gcn`` trains ``gcn`` on the labels that the filter ``mine`` returns. To be used
    without a second defence, the filter also defines `fit`.

    Examples
    --------
    >>> class Unchanged(Filter):
    ...     name = "unchanged"
    ...     def relabel(self, view, rng):
    ...         return view.train_labels
    >>> Unchanged().then("gcn").label
    'unchanged+gcn'
    """

    @abstractmethod
    def relabel(self, view: DefenderView, rng: Generator) -> Ints:
        """Return the labels, with those that look wrong replaced.

        It is called once, with its untuned settings, before any fold is drawn.

        Parameters
        ----------
        view
            All the labels, as training labels.
        rng
            The source of random numbers.

        Returns
        -------
        shape (n_train,)
            A class index for each of ``view.train_nodes``. No label can be left out.
        """

    def fit(self, view: DefenderView, rng: Generator) -> Predictor:
        """Refuse, unless a subclass overrides it to classify the nodes itself."""
        raise LabpoisonError(
            f"'{self.name}' only corrects labels. Name a defence after it, as in {self.name}+gcn."
        )

    def then(self, defense: Defense | str) -> Filtered:
        """Return `defense`, an instance or a name, with this filter in front of it."""
        return Filtered(first=self, defense=defense)  # type: ignore[arg-type]

    def _followed_by(self, method: Defense) -> Filtered:
        return self.then(method)


class Filtered(Defense):
    """A defence that is trained and validated on the labels that a filter returns.

    The filter is never tuned, so that no trial is ranked on labels that it changed itself.

    Attributes
    ----------
    first
        The filter.
    defense
        The defence after it.
    """

    name = "filtered"
    robust = True
    first: Filter = field(metadata={"tuned": False})
    defense: Defense

    @property
    def label(self) -> str:
        """The labels of the two, joined by ``+``."""
        return f"{self.first.label}+{self.defense.label}"

    def screen(self, view: DefenderView, rng: Generator) -> tuple[Defense, DefenderView]:
        """Return the second defence, and `view` with the filter's labels."""
        labels = np.asarray(self.first.untuned().relabel(replace(view), rng))
        problems = {
            f"the shape {labels.shape}": labels.shape != view.train_labels.shape,
            f"the type {labels.dtype}": labels.dtype.kind not in "iu",
            "other values": not np.isin(labels, range(view.num_classes)).all(),
        }
        if found := [problem for problem, applies in problems.items() if applies]:
            raise LabpoisonError(
                f"{self.first.name}'s relabel must return a class index, from 0 to "
                f"{view.num_classes - 1}, for each of view.train_nodes, and not {found[0]}."
            )
        return self.defense.screen(replace(view, train_labels=labels.astype(np.intp)), rng)

    def fit(self, view: DefenderView, rng: Generator) -> Predictor:
        """Filter the training and validation labels of `view` together, and fit the defence."""
        fitted = fit_defense(self, view.pooled(), rng, hold_out=lambda _: [view.validation_nodes])
        return fitted.predictors[0]
