"""Try every poison, on a graph small enough."""

import itertools
import math
from collections.abc import Iterator

import numpy as np
from numpy.random import Generator

from labpoison_core import Attack, AttackerView, Count, Flips, LabpoisonError, ProblemSize
from labpoison_core.arrays import Ints


class Exhaustive(Attack):
    """Train the victim on every possible poison and keep the worst; for tiny graphs.

    Each poison is scored by the untuned victim's mean test accuracy over `folds` draws. Draws
    and seeds are the attacker's own, and the same for every poison.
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
            said = f"{count:,}" if count < 10**15 else f"more than 10^{len(str(count)) - 1}"
            raise LabpoisonError(
                f"'exhaustive' would try {said} poisons, and its limit is {self.limit:,}. "
                "Lower --flips or --labeled, or raise exhaustive:limit=N."
            )

    def propose(self, view: AttackerView, flips: int, rng: Generator) -> Flips:
        if (victim := view.victim) is None:
            raise LabpoisonError("'exhaustive' needs a victim in its view.")
        seeds = rng.integers(2**62, size=self.folds if victim.validates else 1)

        def accuracy(labels: Ints) -> float:
            streams = map(np.random.default_rng, seeds)
            return round(sum(view.trial_accuracy(victim, labels, own) for own in streams), 12)

        return view.flips_to(min(_labellings(view, flips), key=accuracy))


def _labellings(view: AttackerView, flips: int) -> Iterator[Ints]:
    for size in range(1, flips + 1):
        for rows in map(list, itertools.combinations(range(len(view.train_labels)), size)):
            for shifts in itertools.product(range(1, view.num_classes), repeat=size):
                labels = view.train_labels.copy()
                labels[rows] = (labels[rows] + shifts) % view.num_classes
                yield labels
