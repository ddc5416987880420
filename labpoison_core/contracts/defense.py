"""What a defence must provide, and what it may provide in addition."""

from __future__ import annotations

import copy
from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar, Protocol, runtime_checkable

from labpoison_core.methods.method import Method

if TYPE_CHECKING:
    from numpy.random import Generator

    from labpoison_core.arrays import Arrays, Floats, Ints
    from labpoison_core.contracts.view import DefenderView
    from labpoison_core.data.graph import Graph

# The defaults are those of node classification; other tasks bring their own types.


@dataclass(frozen=True)
class ProblemSize:
    """The size of a job, which a method's ``check`` sees before any work starts.

    Attributes
    ----------
    size
        The number of nodes, or of graphs.
    labeled
        How many of them can be poisoned.
    classes, features
        Their numbers. `features` is 0 for graph classification.
    flips
        The attack's budget; 0 for a defence.
    victim
        The defence that an adaptive attack is aimed at, and otherwise None.
    """

    size: int
    labeled: int
    classes: int
    flips: int
    victim: Defense | None
    features: int = 0


class Predictor(Protocol):
    """A trained node classifier: any object with this method."""

    def predict(self, nodes: Ints) -> Ints:
        """Return the class index of each of `nodes`. Both arrays have the shape (n,)."""


@runtime_checkable
class GivesScores(Predictor, Protocol):
    """A `Predictor` that also scores each class, for AUROC and average precision."""

    def class_scores(self, nodes: Ints) -> Floats:
        """Return probabilities, or any scores that are higher for likelier; shape (n, classes)."""


@runtime_checkable
class Certified(Predictor, Protocol):
    """A `Predictor` that can prove how many flips each of its predictions survives."""

    def radius(self, nodes: Ints) -> Ints:
        """Return for each of `nodes` the largest k such that no k flips change its prediction."""


@runtime_checkable
class Prepares(Protocol):
    """A defence with work that needs no labels, to be done once for each graph."""

    @classmethod
    def prepare(cls, graph: Graph, num_classes: int, rng: Generator) -> Arrays:
        """Return NumPy arrays by name, which every fit then finds in ``view.prepared``.

        It is a class method, because defences that differ only in settings share its result.

        Parameters
        ----------
        graph, num_classes
            As in the `DefenderView`.
        rng
            The source of any random numbers.
        """


@dataclass(frozen=True)
class Predictions:
    """The `Predictor` of a defence that classifies every node at once.

    Parameters
    ----------
    classes : shape (num_nodes,)
        The predicted class index of each node of the graph, as integers.
    scores : shape (num_nodes, num_classes), optional
        Each class's probability or score; see `GivesScores`.

    Examples
    --------
    >>> import numpy as np
    >>> Predictions(np.array([2, 0, 1])).predict(np.array([0, 2])).tolist()
    [2, 1]
    """

    classes: Ints
    scores: Floats | None = None

    def predict(self, nodes: Ints) -> Ints:
        """Return the class index of each of `nodes`."""
        return self.classes[nodes]

    def class_scores(self, nodes: Ints) -> Floats | None:
        """Return the scores of `nodes`, or None if there are none."""
        return None if self.scores is None else self.scores[nodes]


class Defense[ViewT = DefenderView, PredictorT = Predictor](Method, ABC):
    """Whatever the defender trains. A subclass sets `name` and defines `fit`.

    Settings declared with `tuned` form its search space. It may also define the class method
    of `Prepares`.

    Attributes
    ----------
    task : str
        ``"node"`` or ``"graph"``: the kind of dataset that it learns from.
    validates : bool
        If False, there are no folds and no tuning: it is fitted once, on all the labels.
    robust : bool
        Whether it is built to withstand bad labels or inputs. Pitfall P3 refuses these.
    guarantee : str or None
        If its predictor is `Certified`, the exact model that the certificate covers, in words.

    Examples
    --------
    >>> import numpy as np
    >>> class Majority(Defense):
    ...     name = "majority"
    ...     def fit(self, view, rng):
    ...         largest = np.bincount(view.train_labels).argmax()
    ...         return Predictions(np.full(view.graph.num_nodes, largest))
    """

    kind: ClassVar[str] = "defense"
    task: ClassVar[str] = "node"
    validates: ClassVar[bool] = True
    robust: ClassVar[bool] = False
    guarantee: ClassVar[str | None] = None

    @abstractmethod
    def fit(self, view: ViewT, rng: Generator) -> PredictorT:
        """Learn from labels that may be poisoned.

        Parameters
        ----------
        view : DefenderView
            The graph and one fold of labels.
        rng
            The source of random numbers. The global generators are seeded too.

        Returns
        -------
        Predictor
            Any object with ``predict(nodes)``, such as `Predictions`.
        """

    def check(self, problem: ProblemSize) -> None:
        """Raise `LabpoisonError` if `problem` is too large. Called before any work starts."""

    def screen(self, view: ViewT, rng: Generator) -> tuple[Defense[ViewT, PredictorT], ViewT]:
        """Return the defence to tune and the labels to tune it on; by default, no change.

        It is called once with all the labels in `view`, before any fold is drawn.
        """
        return self, view

    def fit_folds(self, folds: list[ViewT], rngs: list[Generator]) -> list[PredictorT]:
        """Return a predictor for each of `folds`, given a generator for each.

        Override it only to fit the folds of one trial together.
        """
        return [self.fit_copy(fold, rng) for fold, rng in zip(folds, rngs, strict=True)]

    def fit_copy(self, view: ViewT, rng: Generator) -> PredictorT:
        """Call `fit` on an untuned copy, with the global generators seeded from `rng`.

        What a fit stores on ``self`` thus stays with that fit.
        """
        from labpoison_core.methods.state import seeded_beside

        with seeded_beside(rng, getattr(view, "device", "cpu")):
            return copy.deepcopy(self.untuned()).fit(view, rng)

    @property
    def parts(self) -> list[Defense[Any, Any]]:
        """This defence and those among its settings, at any depth."""
        return [method for method in self.nested_methods() if isinstance(method, Defense)]

    @property
    def _can_be_tuned(self) -> bool:
        return self.validates
