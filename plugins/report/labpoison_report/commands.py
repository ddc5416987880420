"""The ``report`` and ``reproduce`` commands."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

import labpoison_core
from labpoison_core import SeveralValues, options

if TYPE_CHECKING:
    from labpoison_report.writing import Written

_figures = click.option(
    "--figures/--no-figures", default=True, help="Draw them, which takes longer."
)


@click.command("report")
@click.argument("folder", metavar="DIR", type=Path)
@click.option("--against", metavar="DEFENSE", help="Compare the other defences with this one.")
@_figures
@click.option("--show-defense", metavar="DEFENSE", help="For the close-ups.  [default: gcn]")
@click.option("--show-budget", metavar="SHARE", default="15%", help="Likewise.  [default: 15%]")
@options("out", help="Where to write.  [default: DIR/report]")
def report_command(folder: Path, out: Path | None, show_budget: str, **choices: Any) -> None:
    """Make tables, figures and an HTML page from a run folder."""
    from labpoison_report.writing import write_report

    budget = float(labpoison_core.Budget.share(show_budget).amount)
    _show(write_report(folder, out, show_budget=budget, **choices))


@click.command("reproduce", cls=SeveralValues)
@click.argument("name", required=False)
@options("dataset attack defense budget", required=False, default=None, help="Keep only these.")
@options("splits trials folds seed device")
@options("quick", default=None)
@_figures
@options("jobs scheduler out dry-run")
def reproduce_command(name: str | None, dry_run: bool, figures: bool, **study: Any) -> None:
    """Run an experiment of the papers, and print our figures beside theirs.

    Without a name, list the experiments.
    """
    from labpoison_report.reproduction import experiments, narrowed, reproduce

    if not name:
        lines = [[key, about.title] for key, about in experiments().items()]
        labpoison_core.print_table(["name", "summary"], lines, wrap=True)
    elif dry_run:
        found = labpoison_core.estimate(**narrowed(name, study | {"out": study["out"] or False}))
        click.echo(labpoison_core.describe_estimate(found))
    else:
        with labpoison_core.progress_bar() as progress:
            done = reproduce(name, figures=figures, progress=progress, **study)
        _show(done.written)
        done.report.raise_failures()


def _show(written: Written) -> None:
    for table in written.tables:
        print(table.title, *table.notes, sep="\n")
        labpoison_core.print_table(table.columns, table.cells, wrap=False)
        print()
    click.echo(f"Wrote {written.page}, and beside it each table and figure as a file.", err=True)
