"""The attacker's own fits of the victim."""

from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, replace
from statistics import fmean

import numpy as np
from numpy.random import Generator, default_rng

from labpoison_auto.candidates import estimates
from labpoison_core import AttackerView, DefenderView, Defense, DivergedError
from labpoison_core.arrays import Ints
from labpoison_core.contracts import Filtered, Fitted, draw_half, fit_defense, prepare_view
from labpoison_linear.max_error.surrogate import SurrogateAccuracy

CHOICES = 3  # Of settings, among which the draws take turns.


class Judge(ABC):
    """Scores poisons. A draw is a number that fixes all the chance in a score."""

    def __init__(self) -> None:
        self.spent = 0
        self.scores: dict[bytes, dict[int, float]] = defaultdict(dict)

    def score(self, labels: Ints, draw: int = 0) -> float:
        """Return the metric that `labels` leave on one draw. Asking again costs nothing."""
        if draw not in (known := self.scores[labels.tobytes()]):
            known[draw] = self._measure(labels, draw)
            self.spent += 1
        return known[draw]

    def mean(self, labels: Ints, draws: Iterable[int]) -> float:
        return fmean(self.score(labels, draw) for draw in draws)

    def draws_of(self, labels: Ints) -> list[int]:
        """Return the draws on which `labels` have been scored."""
        return list(self.scores[labels.tobytes()])

    @abstractmethod
    def _measure(self, labels: Ints, draw: int) -> float: ...


@dataclass(frozen=True)
class Observation:
    """The `labels` of one fit, the positions that it `trained` on, and its test predictions."""

    labels: Ints
    trained: Ints
    predicted: Ints


class Victim(Judge):
    """The defence itself. Its label-free work is done under as many seeds as it has `variants`."""

    def __init__(
        self, view: AttackerView, defense: Defense, rng: Generator, variants: int = 1
    ) -> None:
        super().__init__()
        self.variants = variants
        self.view, self.choices, self.seed = view, [defense], int(rng.integers(2**62))
        self.observations: dict[tuple[bytes, int], Observation] = {}
        self._prepared: dict[int, DefenderView] = {}

    def training_view(self, labels: Ints, draw: int) -> DefenderView:
        if (variant := draw % self.variants) not in self._prepared:
            view = replace(self.view.for_training(), prepared={}, prepared_by=())
            rng = self.stream(variant, "prepare")
            self._prepared[variant] = prepare_view(self.choices[0], view, rng)
        return replace(self._prepared[variant], train_labels=labels)

    def stream(self, draw: int, purpose: str) -> Generator:
        return default_rng([self.seed, draw, *purpose.encode()])

    def tune(self, labels: Ints, trials: int, rng: Generator) -> None:
        """Keep the few settings that validate best on these `labels`, as a defender would."""
        [defense] = self.choices
        if not (defense.search_space and defense.validates and trials > 1):
            return
        tried = [defense.untuned()] + [
            defense.with_choices(lambda _, x: x.among[rng.integers(len(x.among))])
            for _ in range(trials - 1)
        ]
        scores = {}
        for index, each in enumerate(tried):
            self.spent += 1
            with suppress(DivergedError):
                fitted, rows = self._fit(each, labels, 0)
                nodes = self.view.train_nodes[rows]
                scores[index] = self._metric(fitted, nodes, labels[rows]) if len(rows) else 0
        best = sorted(scores, key=lambda index: -scores[index])[:CHOICES]
        self.choices = [tried[index] for index in best] or self.choices

    def is_repeatable(self, labels: Ints) -> bool:
        """Return whether it holds out no label, and predicts the same under another seed."""
        self.mean(labels, (0, self.variants))
        if len(self.observations) < 2:
            return False
        first, second = self.observations.values()
        return len(first.trained) == len(labels) and (first.predicted == second.predicted).all()

    def _measure(self, labels: Ints, draw: int) -> float:
        try:
            fitted, held_out = self._fit(self.choices[draw % len(self.choices)], labels, draw)
        except DivergedError:  # A defender would choose other settings, so this is no success.
            return 1.0
        view, trained = self.view, np.delete(np.arange(len(labels)), held_out)
        [predicted] = fitted.predictions(view.test_nodes)
        self.observations[labels.tobytes(), draw] = Observation(labels, trained, predicted)
        if view.metric.ranks:
            return self._metric(fitted, view.test_nodes, view.test_labels)
        return view.metric.score(view.test_labels, predicted)

    def _metric(self, fitted: Fitted, nodes: Ints, labels: Ints) -> float:
        metric = self.view.metric
        scores = fitted.class_scores(nodes, self.view.num_classes)[0] if metric.ranks else None
        return metric.score(labels, fitted.predictions(nodes)[0], scores)

    def _fit(self, defense: Defense, labels: Ints, draw: int) -> tuple[Fitted, Ints]:
        """Return the fit, and the positions of the labels that it validated on."""
        held_out = labels[:0]

        def hold_out(screened: DefenderView) -> list[Ints]:
            nonlocal held_out
            held_out = draw_half(screened.train_labels, self.stream(draw, "fold"))
            return [screened.train_nodes[held_out]]

        view, rng = self.training_view(labels, draw), self.stream(draw, "fit")
        return fit_defense(defense, view, rng, hold_out=hold_out), held_out


class FilterAlone(Judge):
    """A victim's filter in front of a surrogate, which is quick and free of a model's noise."""

    def __init__(self, victim: Victim, defense: Filtered, surrogate: SurrogateAccuracy) -> None:
        super().__init__()
        self.victim, self.defense, self.surrogate = victim, defense, surrogate

    def _measure(self, labels: Ints, draw: int) -> float:
        view, rng = self.victim.training_view(labels, draw), self.victim.stream(draw, "filter")
        return float(estimates(self.surrogate, [self.defense.screen(view, rng)[1].train_labels])[0])
