"""Tables and the progress bar."""

from __future__ import annotations

import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from labpoison_core.study import PITFALLS

if TYPE_CHECKING:
    from labpoison_core.results import Report, Summary


def print_table(columns: Sequence[str], rows: Sequence[Sequence[str]], *, wrap: bool) -> None:
    """Print plain text, never cut short: only the last column wraps, and only if `wrap`."""
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
    for column in columns:
        table.add_column(column, no_wrap=not (wrap and column == columns[-1]))
    for row in rows:
        table.add_row(*map(Text, row))
    Console(width=None if wrap and sys.stdout.isatty() else 10_000).print(table)


def print_report(report: Report) -> None:
    """Print one line for each condition. What all of them share goes in a heading."""
    lines = [_line(summary) for summary in report.summary]
    shared = [key for key in ("dataset", "defense", "splits") if len({x[key] for x in lines}) == 1]
    print_heading(report, [f"{key} {lines[0][key]}" for key in shared])
    columns = list(dict.fromkeys(key for line in lines for key in line if key not in shared))
    print_table(
        columns, [[line.get(column, "") for column in columns] for line in lines], wrap=False
    )


def print_heading(report: Report, facts: Sequence[str]) -> None:
    """Print `facts`, and all that a reader must know about how the study was run."""
    first, protocol = report.rows[0], report.rows[0].settings["protocol"]
    print(", ".join([*facts, f"knowledge {first.knowledge}", f"seed {protocol['seed']}"]))
    if first.quick:
        print("QUICK: a smaller protocol, for a first look only.")
    if first.pitfalls:
        named = (f"{key} ({text})" for key, text in PITFALLS.items() if key in first.pitfalls)
        print("PITFALLS: " + "; ".join(named))
    if diverged := sum(row.details.get("failed_trials", 0) for row in report.rows):
        print(f"{diverged} tuning trials diverged and could not be chosen.")


def _line(summary: Summary) -> dict[str, str]:
    aimed = summary.victim not in (None, summary.defense)
    drop = _points(summary.drop)
    if summary.drop_interval:
        drop += " [{}, {}]".format(*map(_points, summary.drop_interval))
    return {
        "dataset": summary.dataset,
        "defense": summary.defense,
        "attack": summary.attack + (f" (at {summary.victim})" if aimed else ""),
        "budget": f"{100 * summary.budget:.3g}%",
        "flips": "-" if summary.flips is None else f"{round(summary.flips, 1):g}",
        "splits": f"{summary.splits}" + (f" ({summary.failed} failed)" if summary.failed else ""),
        "clean %": _points(summary.clean_accuracy, summary.clean_accuracy_std),
        "poisoned %": _points(summary.accuracy, summary.accuracy_std),
        "drop [95% interval]": drop,
        **{f"{key.replace('_', ' ')} %": _points(x) for key, x in summary.metrics.items()},
    }


def _points(value: float | None, spread: float | None = None) -> str:
    if value is None:
        return "-"
    return f"{100 * value:.1f}" + ("" if spread is None else f" ± {100 * spread:.1f}")


@contextmanager
def progress_bar() -> Iterator[Callable[[int, int], None]]:
    """Yield a function that moves a bar on stderr. It shows from the first call."""
    from rich import progress

    bar = progress.Progress(
        progress.BarColumn(),
        progress.MofNCompleteColumn(),
        "jobs,",
        progress.TimeElapsedColumn(),
        "gone,",
        progress.TimeRemainingColumn(),
        "left",
        console=Console(stderr=True),
        speed_estimate_period=3600,
        refresh_per_second=2,
    )

    def update(done: int, total: int) -> None:
        if not bar.task_ids:
            bar.add_task("", total=total)
            bar.start()
        bar.update(bar.task_ids[0], completed=done)

    try:
        yield update
    finally:
        if bar.task_ids:
            bar.stop()
