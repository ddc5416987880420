"""Search for the poison that costs `sift` most, by running `sift` on each candidate."""

import itertools
from collections.abc import Iterator
from dataclasses import replace

import numpy as np
from numpy.random import Generator
from scipy.special import softmax

from labpoison_core import AttackerView
from labpoison_core.arrays import Ints
from labpoison_defenses.sift import Sift

TEST_SAMPLE = 2500
TEMPERATURE = 0.02
STEALTH = (0.0, 0.25, 1.0)  # Powers of how plausible a flip's new class is, to weigh its harm by.
MOVES = 200  # The most that are tried in a round.

Move = tuple[Ints, Ints]  # Positions among the labels, and their new classes.


class Adversary:
    """Holds a `sift` of its own, with its own embedding, in front of the view's test nodes."""

    def __init__(self, view: AttackerView, rng: Generator) -> None:
        prepared = Sift.prepare(view.graph, view.num_classes, rng)
        self.sifter = Sift().sifter(replace(view.for_training(), prepared=prepared))
        self.clean, self.rng = view.train_labels, rng
        tests = rng.permutation(len(view.test_nodes))[:TEST_SAMPLE]
        self.truth = self.sifter.identity[view.test_labels[tests]]
        self.features = {r: r.features_of(view.test_nodes[tests]) for r in self.sifter.ridges}
        ridge = self.sifter.choose(self.clean)
        # What each label, in each class, adds to the scores of the test nodes' true classes.
        support = ridge.features @ (ridge.inverse @ (self.features[ridge].T @ self.truth))
        harm = np.take_along_axis(support, self.clean[:, None], 1) - support
        plausible = self.sifter.beliefs(ridge, self.clean).prior + 1e-9
        false = 1 - self.sifter.identity[self.clean]
        self.worth = {power: np.maximum(harm, 1e-9) * plausible**power * false for power in STEALTH}

    def accuracy(self, labels: Ints) -> float:
        """Return the accuracy of the whole defence, filter included, slightly smoothed."""
        ridge, targets = self.sifter.targets(labels)
        scores = self.features[ridge] @ ridge.weights(targets)
        return float((softmax(scores / TEMPERATURE, 1) * self.truth).sum(1).mean())

    def search(self, flips: int, trades: int) -> Ints:
        """Make the move with the most harm a flip until none is left; then try single trades."""
        labels, accuracy = self.clean, self.accuracy(self.clean)
        while left := flips - int((labels != self.clean).sum()):
            moves = list(self._moves(labels == self.clean, left))
            tried = [_after(labels, moves[i]) for i in self.rng.permutation(len(moves))[:MOVES]]
            accuracies = np.array([self.accuracy(candidate) for candidate in tried])
            spent = np.array([(candidate != labels).sum() for candidate in tried])
            best = np.argmin((accuracies - accuracy) / spent)
            labels, accuracy = tried[best], accuracies[best]
        for _ in range(trades if flips < len(labels) else 0):
            candidate = self._trade(labels)
            if (lower := self.accuracy(candidate)) < accuracy:
                labels, accuracy = candidate, lower
        return labels

    def _moves(self, intact: Ints, left: int) -> Iterator[Move]:
        """Yield quiet flips anywhere, a class sent to another, and two classes swapped.

        A swap of a third or more makes `sift` leave both classes alone; past half, it is believed.
        """
        rows = np.flatnonzero(intact)
        for power in STEALTH:
            worth = self.worth[power][rows]
            best = np.argsort(-worth.max(1))[:left]
            yield rows[best], worth[best].argmax(1)
        for a, b in itertools.combinations(range(len(self.sifter.identity)), 2):
            for power in (STEALTH[0], STEALTH[-1]):
                worth = self.worth[power]
                first, second = (rows[self.clean[rows] == source] for source in (a, b))
                first, second = (
                    first[np.argsort(-worth[first, b])],
                    second[np.argsort(-worth[second, a])],
                )
                both = np.r_[first, second]
                ranks = np.r_[np.linspace(0, 1, len(first)), np.linspace(0, 1, len(second))]
                even = both[np.argsort(ranks, kind="stable")]
                for chosen in (first, second, even, even[: 2 * len(even) // 3]):
                    if len(chosen):
                        yield chosen[:left], a + b - self.clean[chosen[:left]]

    def _trade(self, labels: Ints) -> Ints:
        """Undo a flip at random, and make one like those that stand, or else a quiet one."""
        changed = labels != self.clean
        in_use = np.zeros_like(self.sifter.identity)
        in_use[self.clean[changed], labels[changed]] = 1
        chances = (self.worth[0] * in_use[self.clean] + self.worth[1]) * ~changed[:, None]
        pick = self.rng.choice(chances.size, p=chances.ravel() / chances.sum())
        (row, target), undone = divmod(pick, len(in_use)), self.rng.choice(np.flatnonzero(changed))
        return _after(labels, (np.array([row, undone]), np.array([target, self.clean[undone]])))


def _after(labels: Ints, move: Move) -> Ints:
    labels = labels.copy()
    labels[move[0]] = move[1]
    return labels
