"""The ``report`` command."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from labpoison_core import options

if TYPE_CHECKING:
    from labpoison_report.writing import ReportFiles

figures_option = click.option(
    "--figures/--no-figures", default=True, help="Draw the figures, which takes longer."
)


@click.command("report")
@click.argument("folder", metavar="DIR", type=Path)
@click.option("--against", metavar="DEFENSE", help="Compare the other defences with this one.")
@figures_option
@click.option(
    "--show-defense",
    metavar="DEFENSE",
    help="The defence shown in single-defence figures.  [default: gcn]",
)
@click.option(
    "--show-budget",
    metavar="SHARE",
    default="15%",
    help="The budget shown in single-budget figures.  [default: 15%]",
)
@options("out", help="Where to write.  [default: DIR/report]")
def report_command(folder: Path, out: Path | None, show_budget: str, **choices: Any) -> None:
    """Make tables, figures and an HTML page from a run folder."""
    from labpoison_core.study import Budget
    from labpoison_report.writing import write_report

    budget = float(Budget.share(show_budget).amount)
    print_report(write_report(folder, out, show_budget=budget, **choices))


def print_report(written: ReportFiles) -> None:
    """Print the tables of a report, and where it was written."""
    from labpoison_core.cli import print_table

    for table in written.tables:
        print(table.title, *table.notes, sep="\n")
        print_table(table.columns, table.cells, wrap=False)
        print()
    click.echo(f"Wrote {written.page}, and each table and figure in the same folder.", err=True)
