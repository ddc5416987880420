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

from labpoison_core.wording import factored, heading, protocol_facts, summary_line

if TYPE_CHECKING:
    from labpoison_core.results import Report
    from labpoison_core.run.timing import Estimate


def print_table(columns: Sequence[str], rows: Sequence[Sequence[str]], *, wrap: bool) -> None:
    """Print plain text, never cut short: only the last column wraps, and only if `wrap`."""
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
    """Print one line for each condition. What all of them share goes in a heading."""
    shared, lines = factored([summary_line(summary) for summary in report.summary])
    print(*heading(report, shared), sep="\n")
    print_table(list(lines[0]), [list(line.values()) for line in lines], wrap=False)


def print_heading(report: Report, facts: Sequence[str]) -> None:
    """Print `facts`, and all that a reader must know about how the study was run."""
    first, *rest = heading(report, protocol_facts(report.rows[0].protocol))
    print(", ".join([*facts, first]), *rest, sep="\n")


def describe_estimate(found: Estimate) -> str:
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
