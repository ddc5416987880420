"""The tables of a report, as text for readers and as numbers for programs."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from statistics import fmean
from typing import Any

import numpy as np

from labpoison_core import Report, Summary
from labpoison_core.study import condition_line, heading, points, split_shared_columns, summary_line
from labpoison_report.comparison import (
    PairedDifference,
    all_series,
    paired_differences,
    with_clean,
    worst_cases,
)
from labpoison_report.reading import record, stored_data

_CONDITION = ("dataset", "defense", "attack", "victim", "evaluator", "budget")
_BY_CLASS = ("recall", "precision", "f1")
CLASSES_SHOWN = 20


@dataclass(frozen=True)
class Table:
    """One table of a report.

    Attributes
    ----------
    name : str
        The name of its CSV file, without the suffix.
    title : str
        The heading.
    notes : list of str
        Lines under the heading that describe the protocol.
    lines : list of dict
        The rows as formatted text, by column heading.
    records : list of dict
        The rows as unformatted values, for the CSV file.
    """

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
    ) -> Table:
        """Build a table from (line, record) pairs. Constant columns move into the notes."""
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
    """Return the summary table and, if `against` names a defence, the comparisons with it."""
    entries = ((summary_line(summary), record(summary)) for summary in report.summary)
    title = "Test " + " and ".join(dict.fromkeys(row.metric for row in report.rows))
    result = [Table.of(report, "summary", title, entries, *report.causes)]
    return [*result, *_comparisons(report, against)] if against else result


def class_tables(report: Report) -> list[Table]:
    """Return the table of each class's precision, recall and F1, if any job recorded them."""
    shown: list[tuple[dict[str, str], dict[str, Any]]] = []
    records = []
    for each in with_clean(all_series(report)):
        if not (means := report.class_scores(each.rows)):
            continue
        support = means["support"]
        names = stored_data(report, each.rows[0]).get("class_names", range(len(support)))
        smallest = np.argsort(support, kind="stable")[:CLASSES_SHOWN]
        for index in np.flatnonzero(support):
            about = {"class": str(names[index]), "tested": float(support[index])}
            scores = {name: float(means[name][index]) for name in _BY_CLASS}
            records.append(condition_record(each.summary) | about | scores)
            if index in smallest:
                line = {"class": str(names[index]), "tested": f"{support[index]:.0f}"}
                line |= {f"{name} %": points(value) for name, value in scores.items()}
                shown.append((condition_line(each.summary) | line, {}))
    note = f"Of more than {CLASSES_SHOWN} classes the smallest are shown, and classes.csv has all."
    table = Table.of(
        report, "classes", "Each class", shown, note if len(shown) < len(records) else ""
    )
    return [replace(table, records=records)] if records else []


def condition_record(summary: Any) -> dict[str, Any]:
    protocol = summary.protocol | {"pitfalls": " ".join(summary.pitfalls)}
    return {name: getattr(summary, name) for name in _CONDITION} | protocol


def _comparisons(report: Report, against: str) -> list[Table]:
    series = with_clean(all_series(report))
    paired = list(paired_differences(series, against))
    unpaired_count = sum(each.summary.defense != against for each in series) - len(paired)
    unpaired = (
        f"{unpaired_count} conditions are left out: {against} was not run with the same settings."
    )
    worst = worst_cases(series)
    references = {
        each.comparison_key: case for each, case in worst if each.summary.defense == against
    }
    cases = []
    for each, case in worst:
        counts = {"splits": len(case.scores), "attacks": case.attacks}
        line = condition_line(each.summary) | {"splits": str(counts["splits"])}
        line = {"strongest attack" if key == "attack" else key: x for key, x in line.items()}
        line["attacks tried"] = str(case.attacks)
        line["worst %"] = points(case.score, case.score_std)
        numbers = condition_record(each.summary) | counts | {each.summary.metric: case.score}
        reference = references.get(each.comparison_key, case)
        if reference is not case and PairedDifference(case, reference).pairs:
            text, lead = _lead(PairedDifference(case, reference), against)
            line, numbers = line | text, numbers | lead
        cases.append((line, numbers))
    return [
        Table.of(
            report,
            "against",
            f"Lead over {against}, paired by split",
            (_paired(each.summary, lead, against) for each, lead in paired),
            unpaired if unpaired_count else "",
        ),
        Table.of(
            report,
            "worst",
            f"Worst case over the attacks, and lead over the worst case of {against}",
            cases,
            "The worst case is the mean over the splits of the lowest score on each.",
        ),
    ]


def _paired(
    summary: Summary, lead: PairedDifference, against: str
) -> tuple[dict[str, str], dict[str, Any]]:
    pairs = lead.pairs
    ours, theirs = map(fmean, zip(*pairs, strict=True))
    text, numbers = _lead(lead, against)
    line = {
        "splits": str(len(pairs)),
        f"{summary.metric} %": points(ours),
        "reference %": points(theirs),
    }
    means = {"splits": len(pairs), summary.metric: ours, f"against_{summary.metric}": theirs}
    return condition_line(summary) | line | text, condition_record(summary) | means | numbers


def _lead(lead: PairedDifference, against: str) -> tuple[dict[str, str], dict[str, Any]]:
    mean, interval = lead.mean, lead.interval
    low, high = interval or (None, None)
    numbers = {"against": against, "lead": mean, "lead_low": low, "lead_high": high}
    return {"lead [95% interval]": points(mean, interval)}, numbers
