"""What an attack must provide, and what it is given."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, fields, replace
from typing import ClassVar, Literal, get_args

import numpy as np

from labpoison_core.arrays import Ints
from labpoison_core.contracts.defense import Defense, ProblemSize
from labpoison_core.contracts.fitting import fit_defense
from labpoison_core.contracts.flips import Flips
from labpoison_core.contracts.folds import draw_half
from labpoison_core.contracts.tuning import measure
from labpoison_core.contracts.view import DefenderView, View
from labpoison_core.methods.method import Method

Knowledge = Literal["full", "predicted", "no-graph"]
"""The threat models: everything, no true test labels, or no true edges."""


@dataclass(frozen=True, kw_only=True)
class AttackerView(View):
    """What the threat model lets the attacker see.

    Attributes
    ----------
    graph : Graph
        Under ``no-graph``, its edges join nodes with similar features. Do not change it in place.
    num_classes : int
        Labels are class indices below this.
    train_nodes, train_labels : shape (n_labeled,)
        The nodes whose labels may be flipped, in ascending order, and their true labels. The
        defender will train on some of them and validate on the others.
    test_nodes, test_labels : shape (n_test,)
        The nodes that accuracy is measured on. Under ``predicted``, their labels are a clean
        model's predictions.
    knowledge : str
        The threat model: ``"full"``, ``"predicted"`` or ``"no-graph"``.
    victim : Defense or None
        For an adaptive attack, the untrained defence.
    prepared : dict of arrays
        What the victim's ``prepare`` returned.
    metric : Metric
        What the defence will be judged by, and so what to lower.
    device : str
        The torch device to compute on.
    """

    test_nodes: Ints
    test_labels: Ints
    knowledge: Knowledge = "full"
    victim: Defense | None = None

    @property
    def degree(self) -> Ints:
        """The number of neighbours of every node of the graph; shape (num_nodes,)."""
        return self.graph.degree

    @property
    def classes_by_size(self) -> Ints:
        """The class indices, the largest first by all the labels in view; shape (num_classes,)."""
        labels = np.r_[self.train_labels, self.test_labels]
        return np.argsort(-np.bincount(labels, minlength=self.num_classes), kind="stable")

    def flips_to(self, labels: Ints) -> Flips:
        """Return the flips that turn `train_labels` into `labels`, of shape (n_labeled,)."""
        changed = labels != self.train_labels
        return Flips(self.train_nodes[changed], labels[changed])

    def for_training(self) -> DefenderView:
        """Return a view for the attacker's own models, with all its labels for training."""
        return DefenderView(**{field.name: getattr(self, field.name) for field in fields(View)})

    def trial_accuracy(self, defense: Defense, labels: Ints, rng: np.random.Generator) -> float:
        """Estimate the test accuracy, or the other `metric`, that some poisoned labels leave.

        Parameters
        ----------
        defense
            It is fitted once, untuned, with a random half of the labels for validation.
        labels : shape (n_labeled,)
            A class index for each of `train_nodes`.
        rng
            Draws that half, and seeds the fit.
        """
        view = replace(self.for_training(), train_labels=labels)
        fitted = fit_defense(
            defense, view, rng, hold_out=lambda _: [self.train_nodes[draw_half(labels, rng)]]
        )
        [predictor] = fitted.predictors
        return measure(predictor, self.test_nodes, self.test_labels, self.metric, self.num_classes)


# The defaults are those of node classification; other tasks bring their own types.


class Attack[ViewT = AttackerView, PoisonT = Flips](Method, ABC):
    """A way to spend a budget of flips. A subclass sets `name` and defines `propose`.

    Attributes
    ----------
    task : str
        ``"node"`` or ``"graph"``: the kind of dataset that it attacks.
    knowledge : tuple of str
        The threat models under which it can work; by default all.
    adaptive : bool
        Whether it is aimed at one victim, which it then finds in ``view.victim``.

    Examples
    --------
    >>> class First(Attack):
    ...     name = "first"
    ...     def propose(self, view, flips, rng):
    ...         labels = (view.train_labels[:flips] + 1) % view.num_classes
    ...         return Flips(view.train_nodes[:flips], labels)
    >>> from labpoison_core import poison
    >>> poison("demo", attack=First(), flips=3).flips
    3
    """

    kind: ClassVar[str] = "attack"
    task: ClassVar[str] = "node"
    knowledge: ClassVar[tuple[Knowledge, ...]] = get_args(Knowledge)
    adaptive: ClassVar[bool] = False

    @abstractmethod
    def propose(self, view: ViewT, flips: int, rng: np.random.Generator) -> PoisonT:
        """Return a poison. The evaluator verifies it, and fails the cell if it breaks a rule.

        Parameters
        ----------
        view : AttackerView
            What the attacker knows.
        flips
            The most labels to change; at least 1.
        rng
            The source of random numbers. The global generators are seeded too.

        Returns
        -------
        Flips
            Distinct nodes of ``view.train_nodes``, each with a class other than its own.
        """

    def check(self, problem: ProblemSize) -> None:
        """Raise `LabpoisonError` if it cannot run on `problem`. Called before any work starts."""
