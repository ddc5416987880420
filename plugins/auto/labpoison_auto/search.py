"""Spend the fits of the victim: screen the candidates, halve them, and make local moves."""

import itertools
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.random import Generator

from labpoison_auto.candidates import Candidate, Candidates, candidates_for, harms
from labpoison_auto.correction import Corrected
from labpoison_auto.effort import Effort
from labpoison_auto.imitation import Imitation
from labpoison_auto.moves import moved
from labpoison_auto.victim import FilterAlone, Judge, Victim
from labpoison_core import AttackerView, Defense, DivergedError
from labpoison_core.arrays import Ints
from labpoison_core.contracts import Filtered
from labpoison_linear.max_error.search import find_candidates
from labpoison_linear.max_error.surrogate import KernelAccuracy

# Shares of the fits. What is left goes to a last round or, without noise, to the local moves.
TUNING, REPEATING, SCREENING, JOINING, HALVING, MOVING = 0.12, 0.05, 0.28, 0.04, 0.25, 0.1
FAMILY_PENALTY = 0.004  # Each trial of a family makes it count as this much weaker.
PARTIAL = 4  # The best candidates with flips to spare, which are joined with others.
FINALISTS = 3
FITS_PER_VARIANT = 60  # A poison that only just passes a filter fails under some of its seeds.


@dataclass(frozen=True)
class Found:
    winner: Candidate
    estimate: float
    fits: int


def find_poison(
    view: AttackerView, defense: Defense, flips: int, rng: Generator, effort: Effort
) -> Found:
    maker, fits = candidates_for(view, flips, rng), effort.fits
    victim = Victim(view, defense, rng, max(1, effort.repeatable_fits // FITS_PER_VARIANT))
    first, variants = maker.default, range(victim.variants)
    victim.tune(first.labels, round(TUNING * fits), rng)
    if victim.is_repeatable(first.labels):
        search = Search(victim, maker, effort.repeatable_fits, rng)
        variants = variants if victim.training_view(first.labels, 0).prepared else range(1)
        tried = search.screen([first], itertools.repeat(0))
        tried += [] if effort.is_brief else search.imitate(victim)
        best = search.finish_without_noise(tried, variants)
        return Found(best, search.estimate(best), victim.spent)

    victim.mean(first.labels, range(max(1, round(REPEATING * fits))))
    if not effort.is_brief:
        victim.shorten_training(first.labels)
    search, tried = Search(victim, maker, fits, rng), [first]
    if isinstance(defense, Filtered):
        judge = FilterAlone(victim, defense, maker.surrogate)
        alone = Search(judge, maker, effort.repeatable_fits, rng)
        passed = alone.screen([], itertools.repeat(0))
        tried += [alone.finish_without_noise(passed, variants), *passed[: fits // 25]]
    draws = itertools.count(fits)
    tried = search.screen(tried, draws)
    if not victim.observations:
        raise DivergedError(f"{defense.name} diverged in every fit of 'auto'.")
    tried = tried if effort.is_brief else search.imitate(victim) + tried
    search.mean = Corrected(victim, search.surrogate).mean
    best = search.finish_with_noise(tried, draws)
    # Among poisons that are about as strong, the lowest estimate is mostly the luckiest.
    if not effort.is_brief:
        is_better = Corrected(victim, search.surrogate).is_clearly_lower(best.labels, first.labels)
        best = best if is_better else first
    return Found(best, search.estimate(best), victim.spent)


class Search:
    """Lowers the scores of a `judge`, which may have spent at most `fits` in the end."""

    def __init__(self, judge: Judge, maker: Candidates, fits: int, rng: Generator) -> None:
        self.judge, self.maker, self.fits, self.rng = judge, maker, fits, rng
        self.surrogate = maker.surrogate
        self.mean: Callable[[Ints, Iterable[int]], float] = judge.mean

    def estimate(self, candidate: Candidate) -> float:
        return self.mean(candidate.labels, self.judge.draws_of(candidate.labels))

    def screen(self, given: list[Candidate], draws: Iterator[int]) -> list[Candidate]:
        """Try the families, most often those that do well, and join the best. Sort them all."""
        maker, limit, tried = self.maker, self._limit(SCREENING), []

        def score(candidate: Candidate) -> float:
            tried.append(candidate)
            if not self.judge.draws_of(candidate.labels):
                self.judge.score(candidate.labels, next(draws))
            return self.estimate(candidate)

        for candidate in given:
            score(candidate)
        sizes = np.array([len(family) for family in maker.families])
        counts, lowest = np.zeros_like(sizes), np.full(len(sizes), np.inf)
        while self.judge.spent < limit and (counts < sizes).any():
            priority = np.where(counts, lowest + FAMILY_PENALTY * counts, -1)
            index = np.where(counts < sizes, priority, np.inf).argmin()
            lowest[index] = min(lowest[index], score(maker.families[index][counts[index]]))
            counts[index] += 1
        best = sorted(tried, key=self.estimate)
        partial = [x for x in best if len(x.core) < maker.flips][:PARTIAL]
        pairs = ((x, y) for y in best for x in partial if x is not y)
        for pair in itertools.islice(pairs, round(JOINING * self.fits)):
            score(maker.joined(*pair))
        return sorted(tried, key=self.estimate)

    def imitate(self, victim: Victim) -> list[Candidate]:
        """Fit the surrogate to the victim's fits so far, and return its strongest poisons."""
        maker, seen = self.maker, list(victim.observations.values())
        if not isinstance(maker.surrogate, KernelAccuracy):  # A kernel would be too large.
            return []
        self.surrogate = Imitation(maker.view, maker.surrogate.kernel, maker.points, seen, self.rng)
        found = find_candidates(self.surrogate, maker.view, maker.flips).numpy()
        return [maker.of_labels("max-error on an imitation of the victim", x) for x in found]

    def finish_without_noise(self, tried: list[Candidate], draws: Sequence[int]) -> Candidate:
        tried = sorted(tried, key=lambda x: self.mean(x.labels, [0]))[: 1 + self.fits // 50]
        best = min(tried, key=lambda x: self.mean(x.labels, draws))
        return self._improve(best, draws, self.fits)

    def finish_with_noise(self, tried: list[Candidate], draws: Iterator[int]) -> Candidate:
        best, *others = self._halve(tried, draws, self._limit(HALVING), FINALISTS)
        improved = self._improve(best, self.judge.draws_of(best.labels)[-2:], self._limit(MOVING))
        return self._halve([best, improved, *others], draws, self.fits, 1)[0]

    def _limit(self, share: float) -> int:
        return min(self.fits, self.judge.spent + round(share * self.fits))

    def _halve(
        self, candidates: list[Candidate], draws: Iterator[int], limit: int, keep: int
    ) -> list[Candidate]:
        """Return the best `keep`. Each round fits the better part once more, on a common draw."""
        distinct = {x.labels.tobytes(): x for x in reversed(candidates)}
        candidates = sorted(distinct.values(), key=self.estimate)
        while (left := limit - self.judge.spent) > 1 and len(candidates) > 1:
            candidates, draw = candidates[: max(2, left // 3)], next(draws)
            for candidate in candidates:
                self.judge.score(candidate.labels, draw)
            candidates.sort(key=self.estimate)
        return sorted(distinct.values(), key=self.estimate)[:keep]

    def _improve(self, start: Candidate, draws: Sequence[int], limit: int) -> Candidate:
        """Keep each local move that lowers the score on the first of `draws`, and on them all."""
        labels, harm = start.labels, harms(self.surrogate, start.labels, 0.5)
        for _ in range(2 * limit if draws else 0):  # Moves that are drawn again cost nothing.
            if self.judge.spent + len(draws) > limit or not self.judge.mean(labels, draws):
                break
            trial = moved(labels, harm, self.maker, self.rng)
            if all(self.mean(trial, x) < self.mean(labels, x) for x in (draws[:1], draws)):
                labels, harm = trial, harms(self.surrogate, trial, 0.5)
        if labels is start.labels:
            return start
        flipped = np.flatnonzero(labels != self.maker.clean)
        return Candidate(f"{start.name}, then local moves", labels, flipped)
