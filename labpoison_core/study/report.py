"""The results of a whole study."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import asdict, dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from labpoison_core.arrays import Arrays
from labpoison_core.errors import LabpoisonError
from labpoison_core.run.folder import FORMAT
from labpoison_core.run.jobs import Result
from labpoison_core.study.formatting import (
    html_table,
    split_shared_columns,
    summary_line,
    text_table,
)
from labpoison_core.study.protocol import PITFALLS
from labpoison_core.study.results import Row, Summary


@dataclass(frozen=True, repr=False)
class Report:
    """The results of a study, as `evaluate` returns them. It prints and displays as a table.

    Attributes
    ----------
    rows : list of Row
        One for each dataset, attack, defence, budget and split.
    folder : Path or None
        The run folder, if there is one.
    results : dict
        The `Result` of each job, by its key.
    """

    rows: list[Row]
    folder: Path | None = None
    results: Mapping[str, Result] = field(default_factory=dict, repr=False, compare=False)

    def __repr__(self) -> str:
        above, columns, rows = report_table(self)
        return "\n".join([*above, *text_table(columns, rows), *self.causes])

    def _repr_html_(self) -> str:
        above, columns, rows = report_table(self)
        return html_table([*above, *self.causes], columns, rows)

    def arrays(self, row: Row, job: str) -> Arrays:
        """Return the arrays of one of a row's jobs.

        Parameters
        ----------
        row
            One of `rows`.
        job
            ``"poison"``, ``"fit"`` or ``"clean"``. `Faithful` lists the arrays of each.
        """
        return self.results[row.jobs[job]].arrays

    def class_scores(self, rows: Iterable[Row]) -> Arrays:
        """Return each class's mean ``recall``, ``precision``, ``f1`` and ``support`` over `rows`.

        A split that tests no item of a class does not count for it. The result is empty if the
        rows' jobs recorded no such scores.
        """
        results = (self.results.get(row.jobs["fit"]) for row in rows)
        if not (fits := [fit.arrays for fit in results if fit and "support" in fit.arrays]):
            return {}
        support = np.array([fit["support"] for fit in fits])
        weights = (support > 0) / np.maximum((support > 0).sum(0), 1)
        names = ("recall", "precision", "f1")
        means = {name: (weights * [fit[name] for fit in fits]).sum(0) for name in names}
        return means | {"support": support.mean(0)}

    @cached_property
    def groups(self) -> list[list[Row]]:
        """The rows behind each line of the summary."""
        groups = defaultdict(list)
        for row in self.rows:
            groups[row.group].append(row)
        return list(groups.values())

    @cached_property
    def summary(self) -> list[Summary]:
        """A `Summary` for each condition, over its splits."""
        return [Summary.of(rows) for rows in self.groups]

    @property
    def failures(self) -> list[Row]:
        """The rows whose status is ``failed``."""
        return [row for row in self.rows if row.status == "failed"]

    @property
    def causes(self) -> list[str]:
        """A line for each reason that cells failed."""
        causes = Counter(
            f"{'clean labels' if row.attack == 'none' else row.attack} against {row.defense}: "
            f"{row.error}"
            for row in self.failures
        )
        return [f"{count} of the cells failed, {cause}" for cause, count in causes.items()]

    def raise_failures(self) -> None:
        """Raise `LabpoisonError`, with the `causes`, if any cell failed."""
        if self.failures:
            raise LabpoisonError("\n".join(self.causes))

    def to_dict(self) -> dict[str, Any]:
        """Return what ``eval --json`` prints."""
        return {
            "format": FORMAT,
            "rows": [asdict(row) for row in self.rows],
            "summary": [asdict(summary) for summary in self.summary],
        }


def heading(report: Report, facts: Mapping[str, str]) -> list[str]:
    """Return the lines above a table of `report`: the shared `facts`, and any warnings."""
    lines = [", ".join(f"{k} {v}" for k, v in facts.items() if k not in ("pitfalls", "quick"))]
    if any(row.quick for row in report.rows):
        lines.append("QUICK: a smaller protocol, for a first look only.")
    if pitfalls := {pitfall for row in report.rows for pitfall in row.pitfalls}:
        named = (f"{key} ({text})" for key, text in PITFALLS.items() if key in pitfalls)
        lines.append("PITFALLS: " + "; ".join(named))
    if diverged := sum(row.details.get("failed_trials", 0) for row in report.rows):
        lines.append(f"{diverged} tuning trials diverged and could not be chosen.")
    return lines


def report_table(report: Report) -> tuple[list[str], list[str], list[list[str]]]:
    """Return the table of ``eval``: the lines above it, its headings and its rows."""
    shared, lines = split_shared_columns([summary_line(summary) for summary in report.summary])
    return heading(report, shared), list(next(iter(lines), ())), [list(x.values()) for x in lines]
