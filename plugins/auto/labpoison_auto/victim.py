"""The attacker's own fits of the victim."""

import math
from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, replace
from statistics import fmean

import numpy as np
from numpy.random import Generator, default_rng

from labpoison_auto.candidates import estimates
from labpoison_core import AttackerView, DefenderView, Defense, DivergedError, NeuralDefense
from labpoison_core.arrays import Ints
from labpoison_core.contracts import Filtered, Fitted, draw_half, fit_defense, measure, prepare_view
from labpoison_linear.max_error.surrogate import SurrogateAccuracy

CHOICES = 3  # Of settings, among which the draws take turns.
PATIENCE_SHARE = 0.25
SAME_SCORE = 0.025  # About what one fit varies by.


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
                fitted, nodes, given = self._fit(each, labels, 0)
                scores[index] = self._score(fitted, nodes, given) if len(nodes) else 0
        best = sorted(scores, key=lambda index: -scores[index])[:CHOICES]
        close = [tried[index] for index in best if scores[best[0]] - scores[index] < SAME_SCORE]
        self.choices = close or self.choices

    def is_repeatable(self, labels: Ints) -> bool:
        """Return whether it holds out no label, and predicts the same under another seed."""
        if self.score(labels, 0) != self.score(labels, self.variants) or len(self.observations) < 2:
            return False
        first, second = self.observations.values()
        # Any two fits agree if the poison makes them predict one class everywhere.
        agree = np.ptp(first.predicted) > 0 and (first.predicted == second.predicted).all()
        return len(first.trained) == len(labels) and bool(agree)

    def shorten_training(self, labels: Ints) -> None:
        """Stop training sooner from now on, if that repeats the scores of `labels` so far.

        It does not where a method takes effect late, as after a warm-up.
        """
        brief, draws = [_less_patient(x) for x in self.choices], self.draws_of(labels)
        if len(shorter := [x for x in brief if x]) < len(brief):
            return
        self.spent += len(draws)
        tests = {draw: self._test(shorter, labels, draw) for draw in draws}
        if abs(fmean(x for x, _ in tests.values()) - self.mean(labels, draws)) < SAME_SCORE:
            self.choices = shorter
            for draw, test in tests.items():  # These are the ones that compare with later fits.
                self.scores[labels.tobytes()][draw] = self._observe(labels, draw, *test)

    def _measure(self, labels: Ints, draw: int) -> float:
        return self._observe(labels, draw, *self._test(self.choices, labels, draw))

    def _observe(self, labels: Ints, draw: int, score: float, seen: Observation | None) -> float:
        if seen:
            self.observations[labels.tobytes(), draw] = seen
        return score

    def _test(
        self, choices: list[Defense], labels: Ints, draw: int
    ) -> tuple[float, Observation | None]:
        try:
            fitted, held_out, _ = self._fit(choices[draw % len(choices)], labels, draw)
        except DivergedError:  # A defender would choose other settings, so this is no success.
            return 1.0, None
        view, trained = self.view, np.flatnonzero(~np.isin(self.view.train_nodes, held_out))
        seen = Observation(labels, trained, fitted.predictions(view.test_nodes)[0])
        if view.metric.ranks:
            return self._score(fitted, view.test_nodes, view.test_labels), seen
        return view.metric.score(view.test_labels, seen.predicted), seen

    def _score(self, fitted: Fitted, nodes: Ints, labels: Ints) -> float:
        return measure(fitted.predictors[0], nodes, labels, self.view.metric, self.view.num_classes)

    def _fit(self, defense: Defense, labels: Ints, draw: int) -> tuple[Fitted, Ints, Ints]:
        """Return the fit, and the nodes and labels that it validated on, after any screening."""
        nodes = given = labels[:0]

        def hold_out(screened: DefenderView) -> list[Ints]:
            nonlocal nodes, given
            rows = draw_half(screened.train_labels, self.stream(draw, "fold"))
            nodes, given = screened.train_nodes[rows], screened.train_labels[rows]
            return [nodes]

        view, rng = self.training_view(labels, draw), self.stream(draw, "fit")
        fitted = fit_defense(defense, view, rng, hold_out=hold_out)
        return fitted, nodes, given


def _less_patient(defense: Defense) -> Defense | None:
    """Return a copy that stops sooner, if the core's trainer stops it."""
    if isinstance(defense := defense.untuned(), NeuralDefense):
        return replace(defense, patience=math.ceil(PATIENCE_SHARE * defense.patience))
    if isinstance(defense, Filtered) and (second := _less_patient(defense.defense)):
        return replace(defense, defense=second)
    return None


class FilterAlone(Judge):
    """A victim's filter in front of a surrogate, which is quick and free of a model's noise."""

    def __init__(self, victim: Victim, defense: Filtered, surrogate: SurrogateAccuracy) -> None:
        super().__init__()
        self.victim, self.defense, self.surrogate = victim, defense, surrogate

    def _measure(self, labels: Ints, draw: int) -> float:
        view, rng = self.victim.training_view(labels, draw), self.victim.stream(draw, "filter")
        _, screened = self.defense.screen(view, rng)
        _, rows, kept = np.intersect1d(view.train_nodes, screened.train_nodes, return_indices=True)
        passed = self.victim.view.train_labels.copy()  # A flip that is dropped does no harm.
        passed[rows] = screened.train_labels[kept]
        return float(estimates(self.surrogate, [passed])[0])
