"""Whether one source gives more suspicious labels than the others, and what it could do."""

from collections.abc import Iterator
from functools import reduce
from typing import Any, Literal

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray
from scipy.stats import hypergeom

from labpoison_audit.findings import Annotator
from labpoison_core import Attack, AttackerView, Flips
from labpoison_core.arrays import Floats, Ints

LEVEL = 0.01  # The chance of flagging any source if all are equally careful.
LIKELY = 0.5
TOP_SHARES = (0.01, 0.04, 0.2)  # Of each class, the most suspicious labels that a test counts.


def judge(sources: NDArray[Any], labels: Ints, scores: Floats) -> list[Annotator]:
    """Test each source, and return the most suspect first. An empty name is no source.

    Each test counts a source's labels among the suspicious ones. Given how many labels of each
    class it gave, that count is a sum of hypergeometric variables. The smallest p-value is
    multiplied by the number of tests and of sources (Bonferroni).
    """
    names, source_of = np.unique(sources, return_inverse=True)
    shape = len(names), labels.max() + 1

    def table(rows: Any) -> Ints:
        cells = np.ravel_multi_index((source_of[rows], labels[rows]), shape)
        return np.bincount(cells, minlength=shape[0] * shape[1]).reshape(shape)

    given, tests = table(slice(None)), [table(rows) for rows in _suspicious(labels, scores)]
    sizes, totals = given.sum(0), [counts.sum(0) for counts in tests]
    comparisons, found = len(tests) * np.count_nonzero(names != ""), []
    for index in np.flatnonzero(names != ""):
        each = zip(totals, tests, strict=True)
        smallest = min(_tail(sizes, total, given[index], own[index].sum()) for total, own in each)
        found.append(
            Annotator(
                name=str(names[index]),
                labels=int(given[index].sum()),
                flagged=bool(smallest * comparisons < LEVEL),
                suspects=int(tests[0][index].sum()),
                expected=float(given[index] @ (totals[0] / np.maximum(sizes, 1))),
                suspicion=float(scores[source_of == index].mean()),
                p_value=float(min(1, smallest * comparisons)),
            )
        )
    return sorted(found, key=lambda source: (source.p_value, -source.suspicion))


def doubted(sources: NDArray[Any], labels: Ints, scores: Floats, judged: list[Annotator]) -> Floats:
    """Raise the `scores` of a flagged source's suspicious labels, few of which are chance."""
    is_suspicious, scores = next(_suspicious(labels, scores)), scores.copy()
    for source in (each for each in judged if each.flagged and each.suspects > each.expected):
        rows = is_suspicious & (sources == source.name)
        scores[rows] = 1 - (1 - scores[rows]) * source.expected / source.suspects
    return scores


def _suspicious(labels: Ints, scores: Floats) -> Iterator[NDArray[np.bool_]]:
    """Yield several choices of suspicious labels.

    A source that relabels a whole group hides each label behind the others, so that they rank
    high and yet seem unlikely to be wrong.
    """
    order = np.lexsort((-scores, labels))
    sizes = np.bincount(labels)
    rank = np.empty(len(labels))
    rank[order] = np.arange(1, len(labels) + 1) - np.r_[0, sizes.cumsum()][labels[order]]
    is_likely = scores > LIKELY
    for share in TOP_SHARES:
        yield is_likely | (rank <= share * sizes[labels])


def _tail(sizes: Ints, suspicious: Ints, given: Ints, observed: int) -> float:
    """Return the chance of at least `observed` suspicious labels among those `given`."""
    classes = np.flatnonzero((given > 0) & (suspicious > 0))
    if observed <= given[classes] @ (suspicious[classes] / sizes[classes]):
        return 1.0  # No more than expected.
    chances = (
        hypergeom.pmf(
            np.arange(min(given[c], suspicious[c]) + 1), sizes[c], suspicious[c], given[c]
        )
        for c in classes
    )
    return float(reduce(np.convolve, chances)[observed:].sum())


class MaliciousSource(Attack):
    """One source changes its own labels, and no others.

    Attributes
    ----------
    source, nodes
        Its name, and the nodes that it labelled.
    way
        ``hide`` gives them all the largest class. ``invert`` also gives those of the largest class
        the smallest, or the positive one.
    """

    name = "malicious-source"
    source: str
    nodes: tuple[int, ...]
    way: Literal["hide", "invert"]

    @property
    def label(self) -> str:
        return f"{self.name} {self.source} ({self.way})"

    def propose(self, view: AttackerView, flips: int, rng: Generator) -> Flips:
        labels, (largest, *_, smallest) = view.train_labels, view.classes_by_size
        rare = smallest if view.metric.positive in (None, largest) else view.metric.positive
        new = np.where((labels == largest) & (self.way == "invert"), rare, largest)
        return view.flips_to(np.where(np.isin(view.train_nodes, self.nodes), new, labels))
