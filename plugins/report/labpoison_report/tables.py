"""The tables of a report, as text for readers and as numbers for programs."""

from collections.abc import Iterable
from dataclasses import dataclass
from statistics import fmean
from typing import Any

from labpoison_core import Report, Summary
from labpoison_core.study import condition_line, heading, points, split_shared_columns, summary_line
from labpoison_report.comparison import Lead, all_series, leads, with_clean, worst_cases
from labpoison_report.reading import record

_CONDITION = ("dataset", "defense", "attack", "victim", "evaluator", "budget")


@dataclass(frozen=True)
class Table:
    """`lines` for reading, under `notes` that say how it was run, and `records` for CSV."""

    name: str
    title: str
    notes: list[str]
    lines: list[dict[str, str]]
    records: list[dict[str, Any]]

    @classmethod
    def of(
        cls,
        report: Report,
        name: str,
        title: str,
        entries: Iterable[tuple[dict[str, str], dict[str, Any]]],
        *notes: str,
    ) -> "Table":
        pairs = list(entries)
        shared, lines = split_shared_columns([line for line, _ in pairs])
        notes = (*heading(report, shared), *notes)
        return cls(name, title, list(filter(None, notes)), lines, [pair[1] for pair in pairs])

    @property
    def columns(self) -> list[str]:
        return list(self.lines[0]) if self.lines else []

    @property
    def cells(self) -> list[list[str]]:
        return [list(line.values()) for line in self.lines]


def tables(report: Report, against: str | None = None) -> list[Table]:
    entries = ((summary_line(summary), record(summary)) for summary in report.summary)
    made = [Table.of(report, "summary", "Test accuracy", entries, *report.causes)]
    return [*made, *_comparisons(report, against)] if against else made


def condition_record(summary: Any) -> dict[str, Any]:
    rules = summary.protocol | {"pitfalls": " ".join(summary.pitfalls)}
    return {name: getattr(summary, name) for name in _CONDITION} | rules


def _comparisons(report: Report, against: str) -> list[Table]:
    series = with_clean(all_series(report))
    paired = list(leads(series, against))
    alone = sum(each.summary.defense != against for each in series) - len(paired)
    unpaired = f"{alone} conditions are left out: {against} was not run in the same way."
    worst = worst_cases(series)
    rivals = {each.arena: case for each, case in worst if each.summary.defense == against}
    cases = []
    for each, case in worst:
        counts = {"splits": len(case.accuracies), "attacks": case.attacks}
        line = condition_line(each.summary) | {"splits": str(counts["splits"])}
        line = {"strongest attack" if key == "attack" else key: x for key, x in line.items()}
        line["attacks tried"] = str(case.attacks)
        line["worst %"] = points(case.accuracy, case.accuracy_std)
        numbers = condition_record(each.summary) | counts | {"accuracy": case.accuracy}
        if (rival := rivals.get(each.arena, case)) is not case and Lead(case, rival).pairs:
            text, lead = _lead(Lead(case, rival), against)
            line, numbers = line | text, numbers | lead
        cases.append((line, numbers))
    return [
        Table.of(
            report,
            "against",
            f"Lead over {against}, paired by split",
            (_paired(each.summary, lead, against) for each, lead in paired),
            unpaired if alone else "",
        ),
        Table.of(
            report,
            "worst",
            f"Worst case over the attacks, and lead over that of {against}",
            cases,
            "The worst case is the mean over the splits of the lowest accuracy on each.",
        ),
    ]


def _paired(summary: Summary, lead: Lead, against: str) -> tuple[dict[str, str], dict[str, Any]]:
    pairs = lead.pairs
    ours, theirs = map(fmean, zip(*pairs, strict=True))
    text, numbers = _lead(lead, against)
    line = {"splits": str(len(pairs)), "accuracy %": points(ours), "rival's %": points(theirs)}
    means = {"splits": len(pairs), "accuracy": ours, "against_accuracy": theirs}
    return condition_line(summary) | line | text, condition_record(summary) | means | numbers


def _lead(lead: Lead, against: str) -> tuple[dict[str, str], dict[str, Any]]:
    mean, interval = lead.mean, lead.interval
    low, high = interval or (None, None)
    numbers = {"against": against, "lead": mean, "lead_low": low, "lead_high": high}
    return {"lead [95% interval]": points(mean, interval)}, numbers
