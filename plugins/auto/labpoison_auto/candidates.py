"""The poisons that are tried first, which do not depend on the victim."""

import itertools
from collections.abc import Iterator
from copy import deepcopy
from dataclasses import dataclass, replace
from functools import lru_cache

import numpy as np
import torch
from numpy.random import Generator
from scipy.special import softmax

from labpoison_auto.smoothers import TELEPORT
from labpoison_baselines.published import LafAK
from labpoison_core import Attack, AttackerView, Graph, LabpoisonError, ProblemSize
from labpoison_core.arrays import Floats, Ints
from labpoison_core.hashing import digest
from labpoison_defenses.embedding import embed, left_out_cosines
from labpoison_linear import MaxError, NTKBin, SGCBin, SGCGreedy
from labpoison_linear.max_error.search import flip_effects, leading_classes
from labpoison_linear.max_error.surrogate import SurrogateAccuracy

ATTACKS: tuple[Attack, ...] = (SGCBin(), LafAK(), SGCGreedy(), NTKBin())
PAIRED_CLASSES = 10  # The largest classes are swapped and merged.
STRENGTHS = (1.0, 0.65, 0.4)  # The most that is swapped, as a share of the two classes.
POWERS = (0.0, 1.0)  # A flip is worth its harm times its plausibility to such a power.
SHARPNESS = 8.0  # Turns cosines into the probabilities of the classes.
DRAWS = 32  # Of the surrogate, for an estimate or a gradient.
KEPT = 2

_recent: dict[object, Candidates] = {}


@dataclass(frozen=True, eq=False)
class Candidate:
    """A poison. `core` holds the positions of its flips, most wanted first, without any filling."""

    name: str
    labels: Ints
    core: Ints


def estimates(surrogate: SurrogateAccuracy, labelings: list[Ints]) -> Floats:
    parts = torch.from_numpy(np.stack(labelings)).split(16)
    return torch.cat([surrogate.of_soft(surrogate.one_hot[x], DRAWS) for x in parts]).numpy()


def harms(surrogate: SurrogateAccuracy, labels: Ints, sharpness: float) -> Floats:
    """Return how much each class for each label would lower the surrogate, to first order."""
    given = torch.from_numpy(labels)
    gradient = surrogate.gradient(sharpness * surrogate.one_hot[given[None]], slice(2 * DRAWS))
    return -flip_effects(gradient, given)[0].double().numpy()


class Candidates:
    """Makes poisons of at most `flips` flips. The `default` is what `max-error` makes of `rng`."""

    def __init__(self, view: AttackerView, flips: int, rng: Generator) -> None:
        self.view, self.clean, self.flips = view, view.train_labels, flips
        self.surrogate = MaxError().surrogate(view, rng)
        best, *others = MaxError().ranked(self.surrogate, view, flips, rng).numpy()
        self.is_wrong = self.clean[:, None] != np.arange(view.num_classes)
        self.classes = leading_classes(view, PAIRED_CLASSES)
        self.points = _embedding(view.graph, view.num_classes)
        cosines = left_out_cosines(self.points[view.train_nodes], 1.0 - self.is_wrong)
        self.plausibility = softmax(SHARPNESS * cosines, 1) + 1e-9
        harm = harms(self.surrogate, self.clean, 0.15)
        self.is_harmful = harm > 0
        self.harm = np.maximum(harm, 1e-3 * np.abs(harm).mean() + 1e-30) * self.is_wrong
        self.filling = self._best_flips(1.0)
        self.default = self.of_labels(MaxError.name, best)
        runners_up = [self.of_labels("a runner-up of max-error", labels) for labels in others]
        families = [
            [self.default, *runners_up, *self._of_attacks(rng)],
            [self.made("plausible flips", *self._best_flips(x)) for x in (0.25, 0.5, 1, 2)],
        ]
        for power in POWERS:
            families.append(list(self._merges(power)))
            families += [list(self._swaps(power, strength)) for strength in STRENGTHS]
        families.insert(1, [self._unfilled(x) for x in self._merges(0) if len(x.core) < flips])
        self.families = self._distinct_and_sorted(families)

    def made(self, name: str, rows: Ints, targets: Ints) -> Candidate:
        """Make the first flips that the budget allows, and spend any rest on plausible ones."""
        given = len(np.unique(rows))
        rows, targets = np.r_[rows, self.filling[0]], np.r_[targets, self.filling[1]]
        first = np.sort(np.unique(rows, return_index=True)[1])[: self.flips]
        labels = self.clean.copy()
        labels[rows[first]] = targets[first]
        return Candidate(name, labels, rows[first][:given])

    def of_labels(self, name: str, labels: Ints) -> Candidate:
        rows = np.flatnonzero(labels != self.clean)
        rows = rows[np.argsort(-self.harm[rows, labels[rows]], kind="stable")]
        return self.made(name, rows, labels[rows])

    def joined(self, first: Candidate, second: Candidate) -> Candidate:
        """Spend on `second` what `first` spends on filling."""
        targets = np.r_[first.labels[first.core], second.labels[second.core]]
        return self.made(f"{first.name} and {second.name}", np.r_[first.core, second.core], targets)

    def _unfilled(self, candidate: Candidate) -> Candidate:
        """Once a rare class has no label left, any flip to it would teach it again."""
        labels = self.clean.copy()
        labels[candidate.core] = candidate.labels[candidate.core]
        return replace(candidate, labels=labels)

    def _of_attacks(self, rng: Generator) -> Iterator[Candidate]:
        view, graph = self.view, self.view.graph
        sizes = graph.num_nodes, len(self.clean), view.num_classes, self.flips
        for attack in ATTACKS:
            try:
                attack.check(ProblemSize(*sizes, None, graph.num_features))
            except LabpoisonError:  # The graph is too large for it.
                continue
            found, labels = attack.propose(view, self.flips, rng), self.clean.copy()
            labels[np.searchsorted(view.train_nodes, found.nodes)] = found.labels
            yield self.of_labels(attack.name, labels)

    def _best_flips(self, power: float) -> tuple[Ints, Ints]:
        """Leave out flips that help, such as those to a rare class that is to be hidden."""
        worth = self.harm * self.is_harmful * self.plausibility**power
        rows = np.argsort(-worth.max(1), kind="stable")[: worth.any(1).sum()]
        return rows, worth[rows].argmax(1)

    def _members(self, source: int, target: int, power: float) -> Ints:
        """Return the labels of the class `source`, those most worth flipping to `target` first."""
        rows = np.flatnonzero(self.clean == source)
        worth = self.harm[rows, target] * self.plausibility[rows, target] ** power
        return rows[np.argsort(-worth, kind="stable")]

    def _merges(self, power: float) -> Iterator[Candidate]:
        for source, target in itertools.permutations(self.classes, 2):
            rows = self._members(source, target, power)
            yield self.made(f"merge {source} into {target}", rows, np.full(len(rows), target))

    def _swaps(self, power: float, strength: float) -> Iterator[Candidate]:
        for a, b in itertools.combinations(self.classes, 2):
            sides = self._members(a, b, power), self._members(b, a, power)
            shares = np.concatenate([(np.arange(len(x)) + 0.5) / max(1, len(x)) for x in sides])
            rows = np.concatenate(sides)[np.argsort(shares, kind="stable")]
            rows = rows[: round(strength * len(rows))]
            yield self.made(f"swap {a} and {b}", rows, a + b - self.clean[rows])

    def _distinct_and_sorted(self, families: list[list[Candidate]]) -> list[list[Candidate]]:
        """Drop repeats, and put first in each family what harms the surrogate most."""
        first: dict[bytes, Candidate | None] = {self.clean.tobytes(): None}
        distinct = [
            [x for x in family if first.setdefault(x.labels.tobytes(), x) is x]
            for family in families
        ]
        return [
            [
                family[i]
                for i in estimates(self.surrogate, [x.labels for x in family]).argsort(stable=True)
            ]
            for family in distinct
            if family
        ]


def candidates_for(view: AttackerView, flips: int, rng: Generator) -> Candidates:
    """Return the candidates. The latest are kept, since all the victims of a split share them.

    `rng` is left as it was, so what follows does not depend on whether they were kept.
    """
    labels = view.train_nodes, view.train_labels, view.test_nodes, view.test_labels
    state = int(deepcopy(rng).integers(2**62))
    if (key := (view.graph, view.metric, digest([*labels, flips, state]))) not in _recent:
        if len(_recent) >= KEPT:
            del _recent[next(iter(_recent))]
        _recent[key] = Candidates(replace(view, victim=None), flips, deepcopy(rng))
    return _recent[key]


@lru_cache(maxsize=1)
def _embedding(graph: Graph, num_classes: int) -> Floats:
    return embed(graph, num_classes, np.random.default_rng(0), [TELEPORT])[0]
