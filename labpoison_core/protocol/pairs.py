"""Binary attacks: swap labels between two classes, then between the next two."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from labpoison_core.arrays import Ints
from labpoison_core.protocol.flips import Flips
from labpoison_core.protocol.views import AttackerView


@dataclass(frozen=True)
class Pair:
    """The swaps on offer between two classes.

    Attributes
    ----------
    rows
        The candidates, as positions in ``view.train_nodes``.
    targets
        Each candidate's other class.
    labels
        All the training labels, with the flips of earlier pairs applied.
    """

    classes: tuple[int, int]
    rows: Ints
    targets: Ints
    labels: Ints


def flip_by_pairs(view: AttackerView, flips: int, choose: Callable[[Pair, int], Ints]) -> Flips:
    """Spend the budget on the two largest classes, and what is left on the next two, and so on.

    ``choose(pair, count)`` returns up to `count` positions in ``pair.rows``. An odd last class
    is paired with the one before it. No flip is ever undone (Lingam et al. 2024, B.6).
    """
    labels = view.train_labels.copy()
    ranking = view.classes_by_size
    for start in range(0, len(ranking), 2):
        first, second = map(int, ranking[min(start, len(ranking) - 2) :][:2])
        untouched = labels == view.train_labels
        rows = np.flatnonzero(untouched & np.isin(labels, (first, second)))
        if count := min(flips - int((~untouched).sum()), len(rows)):
            pair = Pair((first, second), rows, first + second - labels[rows], labels.copy())
            chosen = choose(pair, count)
            labels[rows[chosen]] = pair.targets[chosen]
    return view.flips_to(labels)
