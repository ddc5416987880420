"""A defence's worst case over several attacks."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from statistics import fmean, stdev
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from labpoison_core.study.results import Row


@dataclass(frozen=True)
class WorstCase:
    """The lowest score on each split, since an attacker can choose its attack for each.

    Attributes
    ----------
    scores
        By split. Only the splits on which every attack finished count, if there are any.
    strongest
        A row of the attack with the lowest mean score over those splits.
    attacks
        How many were compared.
    """

    scores: dict[int, float]
    strongest: Row
    attacks: int

    @classmethod
    def of(cls, rows: Iterable[Row]) -> WorstCase:
        """Return the worst case of `rows`, which share a dataset, a defence and a budget."""
        found: dict[str, dict[int, float]] = defaultdict(dict)
        examples: dict[str, Row] = {}
        for row in rows:
            if row.score is not None:
                found[row.aimed_attack][row.split] = row.score
                examples[row.aimed_attack] = row
        run_on = [set(scores) for scores in found.values()]
        splits = sorted(set.intersection(*run_on) or set.union(*run_on))
        lowest = {s: min(each[s] for each in found.values() if s in each) for s in splits}
        means = {name: fmean(x[s] for s in splits if s in x) for name, x in found.items()}
        return cls(lowest, examples[min(means, key=means.__getitem__)], len(found))

    @property
    def score(self) -> float:
        """The mean over the splits."""
        return fmean(self.scores.values())

    @property
    def score_std(self) -> float | None:
        """The sample standard deviation across the splits; None for a single split."""
        return stdev(self.scores.values()) if len(self.scores) > 1 else None
