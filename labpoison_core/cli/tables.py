"""Tables and the progress bar."""

from __future__ import annotations

import re
import sys
import textwrap
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from datetime import timedelta
from typing import TYPE_CHECKING

from rich.cells import cell_len, set_cell_size
from rich.console import Console

from labpoison_core.study.formatting import (
    heading,
    split_shared_columns,
    summary_line,
)

if TYPE_CHECKING:
    from labpoison_core.run.timing import Estimate
    from labpoison_core.study.results import Report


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
    grid = [[re.sub(r"[\x00-\x1f\x7f]", " ", cell) for cell in row] for row in (columns, *rows)]
    *widths, last = (max(map(cell_len, column)) for column in zip(*grid, strict=True))
    indent = sum(widths) + 2 * len(widths)
    if wrap and sys.stdout.isatty():
        last = min(last, max(30, Console().width - indent))
    lines = [
        "".join(set_cell_size(cell, width + 2) for cell, width in zip(row, widths, strict=False))
        + ("\n" + " " * indent).join(textwrap.wrap(row[-1], last) if wrap else [row[-1]])
        for row in grid
    ]
    print(
        lines[0],
        ("-" if Console().options.ascii_only else "─") * (indent + last),
        *lines[1:],
        sep="\n",
    )


def print_report(report: Report) -> None:
    """Print the table of ``eval``: a line for each condition, below what they all share."""
    shared, lines = split_shared_columns([summary_line(summary) for summary in report.summary])
    print(*heading(report, shared), sep="\n")
    print_table(list(lines[0]), [list(line.values()) for line in lines], wrap=False)


def describe_estimate(found: Estimate) -> str:
    """Return what ``eval --dry-run`` prints for an estimate."""
    text = f"{found.cells} cells, {found.finished_cells} of them finished. "
    if not found.jobs:
        return text + "Nothing is left to compute."
    time = timedelta(seconds=round(found.core_seconds))
    text += f"{found.jobs} jobs are left: roughly {time} on one core, to be shared by the workers."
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
        bar.update(bar.task_ids[0], completed=done)

    try:
        yield update
    finally:
        if bar.task_ids:
            bar.stop()
