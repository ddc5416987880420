"""Binary attacks: swap labels between two classes, then between the next two."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from labpoison_core.arrays import Ints
from labpoison_core.contracts.attack import AttackerView
from labpoison_core.contracts.flips import Flips


@dataclass(frozen=True)
class Pair:
    """The labels that can be swapped between two classes.

    Attributes
    ----------
    classes
        The two class indices.
    rows : shape (n_candidates,)
        The candidates, as positions in ``view.train_nodes``.
    targets : shape (n_candidates,)
        Each candidate's other class.
    labels : shape (n_labeled,)
        All the training labels, with the flips of earlier pairs applied.
    """

    classes: tuple[int, int]
    rows: Ints
    targets: Ints
    labels: Ints


def flip_by_pairs(view: AttackerView, flips: int, choose: Callable[[Pair, int], Ints]) -> Flips:
    """Swap labels between the two largest classes, then the next two, until the budget is spent.

    An odd last class is paired with the one before it. No flip is undone (Lingam et al. 2024, B.6).

    Parameters
    ----------
    view, flips
        As in `Attack.propose`.
    choose
        Called with a `Pair` and a count; returns at most that many positions in ``pair.rows``.

    Examples
    --------
    >>> from labpoison_core import Attack, poison
    >>> class FirstOfPair(Attack):
    ...     name = "first-of-pair"
    ...     def propose(self, view, flips, rng):
    ...         return flip_by_pairs(view, flips, lambda pair, count: np.arange(count))
    >>> poison("demo", attack=FirstOfPair(), flips=4).flips
    4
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
