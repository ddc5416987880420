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
    """The finished rows of one condition (one row per split), and their summary."""

    summary: Summary
    rows: list[Row]

    @property
    def comparison_key(self) -> str:
        """Equal for conditions with the same splits, protocol and number of flips."""
        row = self.rows[0]
        return repr([row.dataset, row.data_hash, row.evaluator, row.protocol, row.flips_allowed])

    @property
    def scores(self) -> dict[int, Any]:
        return {row.split: row.score for row in self.rows}


@dataclass(frozen=True)
class PairedDifference:
    """The score of `ours` minus that of `theirs`, on the splits that both have."""

    ours: Series | WorstCase
    theirs: Series | WorstCase

    @property
    def pairs(self) -> list[tuple[float, float]]:
        other = self.theirs.scores
        return [(x, other[split]) for split, x in self.ours.scores.items() if split in other]

    @property
    def mean(self) -> float:
        return fmean(ours - theirs for ours, theirs in self.pairs)

    @property
    def interval(self) -> tuple[float, float] | None:
        return interval([ours - theirs for ours, theirs in self.pairs])


def all_series(report: Report) -> list[Series]:
    """Return a series for each condition with at least one finished row."""
    finished = ([row for row in rows if row.status == "ok"] for rows in report.groups)
    return [Series(*pair) for pair in zip(report.summary, finished, strict=True) if pair[1]]


def with_clean(series: list[Series]) -> list[Series]:
    """Add each defence's clean baseline, taken from the clean scores in its rows."""
    clean: dict[tuple[str, int], Row] = {}
    for row in (row.without_attack() for each in series for row in each.rows):
        clean[row.group, row.split] = row
    attacked = [each for each in series if each.summary.attack != "none"]
    return all_series(Report(list(clean.values()))) + attacked


def paired_differences(
    series: list[Series], against: str
) -> Iterator[tuple[Series, PairedDifference]]:
    """Pair each condition with that of the defence `against` under the same attack.

    An adaptive attack that was aimed at each defence in turn counts as the same.
    """
    if against not in (names := {each.summary.defense for each in series}):
        raise LabpoisonError(
            f"No finished row has the defence '{against}'. {suggest(against, names)}"
        )
    references = {
        (each.comparison_key, each.summary.attack, each.summary.victim): each
        for each in series
        if each.summary.defense == against
    }
    for each in series:
        ours = each.summary
        victims = [against, ours.victim] if ours.victim == ours.defense else [ours.victim]
        found = [
            references[key]
            for v in victims
            if (key := (each.comparison_key, ours.attack, v)) in references
        ]
        if (
            ours.defense != against
            and found
            and (difference := PairedDifference(each, found[0])).pairs
        ):
            yield each, difference


def worst_cases(series: list[Series]) -> list[tuple[Series, WorstCase]]:
    """Return (series of the strongest attack, worst case) for each defence and budget."""
    groups = defaultdict(list)
    for each in series:
        if each.summary.attack != "none":
            groups[each.comparison_key, each.summary.defense].append(each)
    found = []
    for group in groups.values():
        worst = WorstCase.of(row for each in group for row in each.rows)
        found.append((next(each for each in group if worst.strongest in each.rows), worst))
    return found


def wins(series: list[Series]) -> dict[str, tuple[float, int]]:
    """Return, per attack, how often it gave the lowest score and how often it was compared.

    Tied attacks share the win equally.
    """
    comparisons: dict[object, dict[str, float]] = defaultdict(dict)
    for each in series:
        if each.summary.attack == "none":
            continue
        for split, score in each.scores.items():
            key = each.comparison_key, each.summary.defense, split
            comparisons[key][each.summary.aimed_attack] = score
    won: dict[str, float] = defaultdict(float)
    compared: Counter[str] = Counter()
    for scores in comparisons.values():
        if len(scores) < 2:
            continue
        compared.update(scores.keys())
        best = [attack for attack, score in scores.items() if score == min(scores.values())]
        for attack in best:
            won[attack] += 1 / len(best)
    return {attack: (won[attack], count) for attack, count in compared.items()}
