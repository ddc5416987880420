"""A defence's worst case over several attacks."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from statistics import fmean, stdev
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from labpoison_core.study.results import Row


@dataclass(frozen=True)
class WorstCase:
    """The lowest score on each split, since an attacker can choose its attack for each.

    Attributes
    ----------
    scores
        By split. Only the splits on which every attack finished count, if there are any.
    rows
        The row that gives each of them.
    strongest
        A row of the attack with the lowest mean score over those splits.
    attacks
        How many were compared.
    """

    scores: dict[int, float]
    rows: list[Row]
    strongest: Row
    attacks: int

    @classmethod
    def of(cls, rows: Iterable[Row]) -> WorstCase:
        """Return the worst case of `rows`, which share a dataset, a defence and a budget."""
        found: dict[str, dict[int, Any]] = defaultdict(dict)
        for row in rows:
            if row.score is not None:
                found[row.aimed_attack][row.split] = row
        run_on = [set(each) for each in found.values()]
        splits = sorted(set.intersection(*run_on) or set.union(*run_on))
        lowest = [
            min((x[s] for x in found.values() if s in x), key=lambda r: r.score) for s in splits
        ]
        strongest = min(found.values(), key=lambda x: fmean(x[s].score for s in splits if s in x))
        scores = {row.split: row.score for row in lowest}
        return cls(scores, lowest, [*strongest.values()][-1], len(found))

    @property
    def score(self) -> float:
        """The mean over the splits."""
        return fmean(self.scores.values())

    @property
    def score_std(self) -> float | None:
        """The sample standard deviation across the splits; None for a single split."""
        return stdev(self.scores.values()) if len(self.scores) > 1 else None
