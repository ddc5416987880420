"""Estimate a noisy victim's mean score from a few fits, with a surrogate's help."""

import math
from collections import defaultdict
from collections.abc import Iterable
from statistics import fmean

import numpy as np
import torch

from labpoison_auto.imitation import Imitation
from labpoison_auto.victim import Victim
from labpoison_core.arrays import Ints
from labpoison_linear.max_error.surrogate import SurrogateAccuracy

MOST_FITS = 3.0  # The surrogate counts as at most this many fits.


class Corrected:
    """The surrogate's score, plus a share of how far the victim's fits were from it.

    An imitation is compared with each fit on that fit's own fold, which cancels the fold's luck.
    The share grows with the fits, and is larger where the surrogate errs more than fits vary.
    """

    def __init__(self, victim: Victim, surrogate: SurrogateAccuracy) -> None:
        self.victim, self.surrogate = victim, surrogate
        self._expected: dict[bytes, float] = {}
        self._errors: dict[tuple[bytes, int], float] = {}
        errors = defaultdict(list)
        for (key, draw), seen in victim.observations.items():
            errors[key].append(self._error(seen.labels, draw))
        firsts = [each[0] for each in errors.values()]
        variances = [np.var(x, ddof=1) for x in errors.values() if len(x) > 1]
        self.noise, self.bias = fmean(variances or [0.0]) + 1e-12, fmean(firsts)
        self.weight = float(self.noise / max(np.var(firsts) - self.noise, self.noise / MOST_FITS))

    def mean(self, labels: Ints, draws: Iterable[int]) -> float:
        errors = [self._error(labels, draw) - self.bias for draw in draws]
        count, error = len(errors), fmean(errors or [0.0])
        # An error that is far beyond the noise counts almost in full.
        share = max(count / (count + self.weight), 1 - 2 * self.noise / (count * error**2 + 1e-12))
        return self._expect(labels) + self.bias + share * error

    def is_clearly_lower(self, labels: Ints, rival: Ints) -> bool:
        """Return whether the fits alone put `labels` over a standard error below `rival`."""
        means, variance = [], 0.0
        for each in (labels, rival):
            if not (draws := self.victim.draws_of(each)):
                return False
            means.append(self._expect(each) + fmean(self._error(each, draw) for draw in draws))
            variance += self.noise / len(draws)
        return means[1] - means[0] > math.sqrt(variance)

    def _expect(self, labels: Ints) -> float:
        if (key := labels.tobytes()) not in self._expected:
            self._expected[key] = float(self.surrogate.of_labels(torch.from_numpy(labels[None])))
        return self._expected[key]

    def _error(self, labels: Ints, draw: int) -> float:
        if (key := (labels.tobytes(), draw)) not in self._errors:
            score, seen = self.victim.score(labels, draw), self.victim.observations.get(key)
            if seen and isinstance(self.surrogate, Imitation):
                self._errors[key] = score - self.surrogate.of_fit(seen)
            else:
                self._errors[key] = score - self._expect(labels)
        return self._errors[key]
