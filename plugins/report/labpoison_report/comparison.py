"""Compare defences, and attacks, on the same splits."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from statistics import fmean
from typing import Any

from labpoison_core import LabpoisonError, Report, Row, Summary
from labpoison_core.errors import suggest
from labpoison_core.study import WorstCase, interval


@dataclass(frozen=True)
class Series:
    """One condition's finished rows, and their summary."""

    summary: Summary
    rows: list[Row]

    @property
    def arena(self) -> str:
        """Equal for conditions with the same splits, protocol and number of flips."""
        row = self.rows[0]
        return repr([row.dataset, row.data_hash, row.evaluator, row.protocol, row.flips_allowed])

    @property
    def accuracies(self) -> dict[int, Any]:
        return {row.split: row.accuracy for row in self.rows}


@dataclass(frozen=True)
class Lead:
    """How much more accurate `ours` is than `theirs`, over the splits that both have."""

    ours: Series | WorstCase
    theirs: Series | WorstCase

    @property
    def pairs(self) -> list[tuple[float, float]]:
        other = self.theirs.accuracies
        return [(x, other[split]) for split, x in self.ours.accuracies.items() if split in other]

    @property
    def mean(self) -> float:
        return fmean(ours - theirs for ours, theirs in self.pairs)

    @property
    def interval(self) -> tuple[float, float] | None:
        return interval([ours - theirs for ours, theirs in self.pairs])


def all_series(report: Report) -> list[Series]:
    finished = ([row for row in rows if row.status == "ok"] for rows in report.groups)
    return [Series(*pair) for pair in zip(report.summary, finished, strict=True) if pair[1]]


def with_clean(series: list[Series]) -> list[Series]:
    """Add the clean baseline of each defence, which its poisoned rows carry."""
    clean: dict[tuple[str, int], Row] = {}
    for row in (row.without_attack() for each in series for row in each.rows):
        clean[row.group, row.split] = row
    attacked = [each for each in series if each.summary.attack != "none"]
    return all_series(Report(list(clean.values()))) + attacked


def leads(series: list[Series], against: str) -> Iterator[tuple[Series, Lead]]:
    """Pair each condition with that of the defence `against` under the same attack.

    An adaptive attack that was aimed at each defence in turn counts as the same.
    """
    if against not in (names := {each.summary.defense for each in series}):
        raise LabpoisonError(
            f"No finished row has the defence '{against}'. {suggest(against, names)}"
        )
    rivals = {
        (each.arena, each.summary.attack, each.summary.victim): each
        for each in series
        if each.summary.defense == against
    }
    for each in series:
        ours = each.summary
        victims = [against, ours.victim] if ours.victim == ours.defense else [ours.victim]
        found = [rivals[key] for v in victims if (key := (each.arena, ours.attack, v)) in rivals]
        if ours.defense != against and found and (lead := Lead(each, found[0])).pairs:
            yield each, lead


def worst_cases(series: list[Series]) -> list[tuple[Series, WorstCase]]:
    """Return each defence's worst case at each budget, after the series of its strongest attack."""
    met = defaultdict(list)
    for each in series:
        if each.summary.attack != "none":
            met[each.arena, each.summary.defense].append(each)
    found = []
    for some in met.values():
        worst = WorstCase.of(row for each in some for row in each.rows)
        found.append((next(each for each in some if worst.strongest in each.rows), worst))
    return found


def wins(series: list[Series]) -> dict[str, tuple[float, int]]:
    """Count each attack's splits with the lowest accuracy, and those with a rival. Ties share."""
    contests: dict[object, dict[str, float]] = defaultdict(dict)
    for each in series:
        for split, accuracy in each.accuracies.items() if each.summary.attack != "none" else ():
            contests[each.arena, each.summary.defense, split][each.summary.aimed_attack] = accuracy
    won: dict[str, float] = defaultdict(float)
    entered: Counter[str] = Counter()
    for scores in (scores for scores in contests.values() if len(scores) > 1):
        entered.update(scores.keys())
        best = [attack for attack, score in scores.items() if score == min(scores.values())]
        for attack in best:
            won[attack] += 1 / len(best)
    return {attack: (won[attack], count) for attack, count in entered.items()}
