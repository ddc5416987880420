"""Tables and the progress bar."""

from __future__ import annotations

import sys
import textwrap
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from datetime import timedelta
from typing import TYPE_CHECKING

from rich.cells import cell_len
from rich.console import Console

from labpoison_core.study.formatting import text_table
from labpoison_core.study.report import report_table

if TYPE_CHECKING:
    from labpoison_core.run.timing import Estimate
    from labpoison_core.study.report import Report


def print_table(columns: Sequence[str], rows: Sequence[Sequence[str]], *, wrap: bool) -> None:
    """Print a table as plain text. No cell is ever cut short.

    Parameters
    ----------
    columns
        The headings.
    rows
        For each row, a text for each column.
    wrap
        Whether to wrap the last column to the width of the terminal.
    """
    if not columns:
        return
    head, *lines = text_table(columns, rows)
    width = max(map(cell_len, (head, *lines)))
    if wrap and sys.stdout.isatty():
        indent = cell_len(head) - cell_len(columns[-1])
        width = min(width, max(indent + 30, Console().width))
        lines = [textwrap.fill(line, width, subsequent_indent=" " * indent) for line in lines]
    print(head, ("-" if Console().options.ascii_only else "─") * width, *lines, sep="\n")


def print_report(report: Report) -> None:
    """Print the table of ``eval``: a line for each condition, below what they all share."""
    above, columns, rows = report_table(report)
    print(*above, sep="\n")
    print_table(columns, rows, wrap=False)


def describe_estimate(found: Estimate) -> str:
    """Return what ``eval --dry-run`` prints for an estimate."""
    text = f"{found.cells} cells, {found.finished_cells} of them finished. "
    if not found.jobs:
        return text + "Nothing is left to compute."
    if found.untimed == found.jobs:
        return text + f"{found.jobs} jobs are left. Their samples failed or took too long to time."
    core, shared = (timedelta(seconds=round(found.core_seconds / n)) for n in (1, found.workers))
    text += f"{found.jobs} jobs are left: roughly "
    text += f"{shared} on {found.workers} workers, or " if found.workers > 1 else ""
    text += f"{core} on one core."
    if found.untimed:
        text += f" That leaves out {found.untimed} jobs whose sample failed or took too long."
    return text


@contextmanager
def progress_bar() -> Iterator[Callable[[int, int], None]]:
    """Yield a function to pass to `evaluate` as ``progress``. It draws a bar on stderr."""
    from rich import progress

    bar = progress.Progress(
        progress.BarColumn(),
        progress.MofNCompleteColumn(),
        "jobs,",
        progress.TimeElapsedColumn(),
        "elapsed,",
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
        bar.update(bar.task_ids[0], completed=done, total=total)

    try:
        yield update
    finally:
        if bar.task_ids:
            bar.stop()
