"""Compare our results with the numbers published in a paper."""

from collections.abc import Callable, Iterator
from statistics import fmean
from typing import Any

import msgspec

from labpoison_core import Report
from labpoison_core.study import condition_line, percent
from labpoison_report.comparison import Series, all_series, paired_differences, with_clean
from labpoison_report.homophily import mean_homophily
from labpoison_report.reading import stored_data
from labpoison_report.tables import Table, condition_record
from labpoison_rl.analyses import stored_analyses


class Published(msgspec.Struct, forbid_unknown_fields=True):
    """A paper's `values` of one `measure`, by budget, for the conditions that match `where`."""

    where: dict[str, Any]
    values: dict[str, float]
    measure: str = "accuracy %"


def _lead_over_ridge(report: Report, series: Series) -> float | None:
    found = paired_differences(
        [series, *(s for s in all_series(report) if s.summary.defense == "ridge-sgc")], "ridge-sgc"
    )
    return next((100 * lead.mean for _, lead in found), None)


def _homophily(report: Report, series: Series) -> tuple[float, float]:
    return mean_homophily(report, series.rows, stored_data(report, series.rows[0]))


def _trial_seconds(report: Report, series: Series) -> float:
    """Return the mean time per distinct tuning trial. Repeated trials take no time."""
    fits = [report.results[row.jobs["fit"]] for row in series.rows]
    return fmean(fit.seconds / len(set(map(repr, fit.record["trials"]))) for fit in fits)


def _r2(report: Report, series: Series) -> float | None:
    shares = [run["by_graph"]["r2"] for run in stored_analyses(report, series.rows)]
    return None if None in shares else fmean(shares)


MEASURES: dict[str, Callable[[Report, Series], float | None]] = {
    "accuracy %": lambda report, series: 100 * (series.summary.accuracy or 0),
    "drop": lambda report, series: 100 * (series.summary.drop or 0),
    "lead over ridge-sgc": _lead_over_ridge,
    "edge homophily": lambda report, series: _homophily(report, series)[0],
    "node homophily": lambda report, series: _homophily(report, series)[1],
    "seconds a trial": _trial_seconds,
    "r² by graph": _r2,
}


def comparison_table(report: Report, published: list[Published], *notes: str) -> Table:
    return Table.of(
        report, "published", "Comparison with the paper", _entries(report, published), *notes
    )


def _entries(
    report: Report, published: list[Published]
) -> Iterator[tuple[dict[str, str], dict[str, Any]]]:
    series = with_clean(all_series(report))
    for entry in published:
        for each in series:
            summary, facts = each.summary, condition_record(each.summary)
            paper = entry.values.get(percent(summary.budget), entry.values.get("any"))
            if paper is None or not entry.where.items() <= facts.items():
                continue
            if (ours := MEASURES[entry.measure](report, each)) is not None:
                numbers = {"ours": ours, "paper": paper, "difference": ours - paper}
                text = {key: f"{value:z.2f}" for key, value in numbers.items()}
                measure = {"measure": entry.measure}
                yield (
                    condition_line(summary) | measure | text,
                    facts | {"splits": summary.splits} | measure | numbers,
                )
