"""Search for the poison that most lowers the accuracy of `sift`, by running it on candidates."""

import itertools
from collections.abc import Iterator

import numpy as np
from numpy.random import Generator
from scipy.special import softmax

from labpoison_core import AttackerView
from labpoison_core.arrays import Ints
from labpoison_defenses.sift.pipeline import SiftPipeline

TEST_SAMPLE = 2500
TEMPERATURE = 0.02
# A flip's score is its harm times the probability of its new class to one of these powers.
POWERS = (0.0, 0.25, 1.0)
MOVES = 200  # The most that one greedy step evaluates.

Move = tuple[Ints, Ints]  # Indices into the training labels, and their new classes.


class PoisonSearch:
    """Scores candidate poisons with the attacker's own copy of `sift`, on sampled test nodes."""

    def __init__(self, pipeline: SiftPipeline, view: AttackerView, rng: Generator) -> None:
        self.pipeline = pipeline
        self.clean, self.rng = view.train_labels, rng
        tests = rng.permutation(len(view.test_nodes))[:TEST_SAMPLE]
        self.truth = self.pipeline.identity[view.test_labels[tests]]
        self.features = {r: r.features_of(view.test_nodes[tests]) for r in self.pipeline.ridges}
        ridge, _ = self.pipeline.choose(self.clean)
        self.metric = view.metric
        self.factors = self.metric.class_weights(self.clean, view.num_classes) ** 0.5
        # What each label, in each class, adds to the scores of the test nodes' true classes.
        support = ridge.features @ (
            ridge.inverse @ (self.features[ridge].T @ (self.truth * self.factors**2))
        )
        harm = np.take_along_axis(support, self.clean[:, None], 1) - support
        plausible = self.pipeline.probabilities(ridge, self.clean).prior + 1e-9
        is_wrong = 1 - self.pipeline.identity[self.clean]
        self.flip_scores = {
            power: np.maximum(harm, 1e-9) * plausible**power * is_wrong for power in POWERS
        }

    def accuracy(self, labels: Ints) -> float:
        """Return the metric of the filter and the kernel classifier, slightly smoothed."""
        ridge, targets = self.pipeline.targets(labels)
        scores = self.features[ridge] @ ridge.weights(targets)
        shares = softmax(scores * self.factors / TEMPERATURE, 1)
        counts = (shares * self.truth).sum(0), shares.sum(0), self.truth.sum(0)
        return float(self.metric.of_counts(*counts))

    def search(self, flips: int, steps: int) -> Ints:
        """Spend the budget greedily by accuracy drop per flip, then try `steps` replacements."""
        labels, accuracy = self.clean, self.accuracy(self.clean)
        while remaining := flips - int((labels != self.clean).sum()):
            moves = list(self._moves(labels == self.clean, remaining))
            tried = [_apply(labels, move) for move in self._shortlist(moves)]
            accuracies = np.array([self.accuracy(candidate) for candidate in tried])
            spent = np.array([(candidate != labels).sum() for candidate in tried])
            best = np.argmin((accuracies - accuracy) / spent)
            labels, accuracy = tried[best], accuracies[best]
        for _ in range(steps if flips < len(labels) else 0):
            candidate = self._replace_one_flip(labels)
            if (lower := self.accuracy(candidate)) < accuracy:
                labels, accuracy = candidate, lower
        return labels

    def _shortlist(self, moves: list[Move]) -> list[Move]:
        """Return the plausible flips, and the other moves that would do most harm if unfiltered."""
        first, rest = moves[: len(POWERS)], moves[len(POWERS) :]
        rest.sort(key=lambda move: -self.flip_scores[0][move].sum())
        return [*first, *rest][:MOVES]

    def _moves(self, intact: Ints, remaining: int) -> Iterator[Move]:
        """Yield candidates: plausible flips, one class relabelled as another, or two swapped.

        If a third or more of two classes is swapped, `sift` corrects neither class. If more than
        half is swapped, it takes the swapped labels as the true ones.
        """
        rows = np.flatnonzero(intact)
        for power in POWERS:
            flip_scores = self.flip_scores[power][rows]
            best = np.argsort(-flip_scores.max(1))[:remaining]
            yield rows[best], flip_scores[best].argmax(1)
        for a, b in itertools.combinations(range(len(self.pipeline.identity)), 2):
            for power in (POWERS[0], POWERS[-1]):
                flip_scores = self.flip_scores[power]
                first, second = (rows[self.clean[rows] == source] for source in (a, b))
                first, second = (
                    first[np.argsort(-flip_scores[first, b])],
                    second[np.argsort(-flip_scores[second, a])],
                )
                both = np.r_[first, second]
                ranks = np.r_[np.linspace(0, 1, len(first)), np.linspace(0, 1, len(second))]
                even = both[np.argsort(ranks, kind="stable")]
                for chosen in (first, second, even, even[: 2 * len(even) // 3]):
                    if len(chosen):
                        yield chosen[:remaining], a + b - self.clean[chosen[:remaining]]

    def _replace_one_flip(self, labels: Ints) -> Ints:
        """Undo a random flip, and add one that is plausible or uses a class pair already in use."""
        changed = labels != self.clean
        in_use = np.zeros_like(self.pipeline.identity)
        in_use[self.clean[changed], labels[changed]] = 1
        chances = (self.flip_scores[0] * in_use[self.clean] + self.flip_scores[1]) * ~changed[
            :, None
        ]
        pick = self.rng.choice(chances.size, p=chances.ravel() / chances.sum())
        (row, target), undone = divmod(pick, len(in_use)), self.rng.choice(np.flatnonzero(changed))
        return _apply(labels, (np.array([row, undone]), np.array([target, self.clean[undone]])))


def _apply(labels: Ints, move: Move) -> Ints:
    labels = labels.copy()
    labels[move[0]] = move[1]
    return labels
