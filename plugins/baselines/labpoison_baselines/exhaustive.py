"""Exhaustive search over all label flips, for very small graphs."""

import itertools
import math
from collections.abc import Iterator

import numpy as np
from numpy.random import Generator

from labpoison_core import Attack, AttackerView, Count, Flips, LabpoisonError, ProblemSize
from labpoison_core.arrays import Ints


class Exhaustive(Attack):
    """Try every set of flips and keep the one of lowest accuracy; for tiny graphs.

    Each set is scored by the mean test accuracy of the untuned victim. The attacker draws its own
    validation splits and seeds, and uses the same ones for every set.

    Attributes
    ----------
    folds : int
        Number of fits of the victim for each set of flips. A victim that uses no validation
        labels is fitted once.
    limit : int
        Largest number of sets to try. A larger problem is refused before any work starts.
    """

    name = "exhaustive"
    adaptive = True
    folds: Count = 5
    limit: Count = 5000

    def check(self, problem: ProblemSize) -> None:
        count = 0
        for size in range(1, problem.flips + 1):
            count += math.comb(problem.labeled, size) * (problem.classes - 1) ** size
            if count > 10**100:
                break
        if count > self.limit:
            count_text = f"{count:,}" if count < 10**15 else f"more than 10^{len(str(count)) - 1}"
            raise LabpoisonError(
                f"'exhaustive' would try {count_text} poisons, and its limit is {self.limit:,}. "
                "Lower --flips or --labeled, or raise exhaustive:limit=N."
            )

    def propose(self, view: AttackerView, flips: int, rng: Generator) -> Flips:
        if (victim := view.victim) is None:
            raise LabpoisonError(
                "'exhaustive' needs a victim model to train. Set one with --victim."
            )
        seeds = rng.integers(2**62, size=self.folds if victim.validates else 1)

        def accuracy(labels: Ints) -> float:
            generators = map(np.random.default_rng, seeds)
            return round(sum(view.trial_accuracy(victim, labels, g) for g in generators), 12)

        poisons = poisoned_labelings(view.train_labels, view.num_classes, flips)
        return view.flips_to(min(poisons, key=accuracy))


def poisoned_labelings(clean: Ints, num_classes: int, flips: int) -> Iterator[Ints]:
    for size in range(1, flips + 1):
        for rows in map(list, itertools.combinations(range(len(clean)), size)):
            for shifts in itertools.product(range(1, num_classes), repeat=size):
                labels = clean.copy()
                labels[rows] = (labels[rows] + shifts) % num_classes
                yield labels
