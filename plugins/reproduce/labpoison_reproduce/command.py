"""The ``reproduce`` command."""

from typing import Any

import click

from labpoison_core import options
from labpoison_core.cli import SeveralValues
from labpoison_report.commands import figures_option, print_report


@click.command("reproduce", cls=SeveralValues)
@click.argument("name", required=False)
@options(
    "dataset attack defense budget", required=False, default=None, help="Run only these parts."
)
@options("splits trials folds seed device")
@options("quick", default=None)
@figures_option
@options("jobs scheduler out dry-run")
def reproduce_command(name: str | None, dry_run: bool, figures: bool, **study: Any) -> None:
    """Run an experiment of the papers, and compare our results with theirs.

    Without a name, list the experiments.
    """
    from labpoison_core import estimate
    from labpoison_core.cli import describe_estimate, print_table, progress_bar
    from labpoison_reproduce.reproduction import experiment_study, experiments, reproduce

    if not name:
        lines = [[key, about.title] for key, about in experiments().items()]
        print_table(["name", "summary"], lines, wrap=True)
    elif dry_run:
        click.echo(describe_estimate(estimate(experiment_study(name, study))))
    else:
        with progress_bar() as progress:
            done = reproduce(name, figures=figures, progress=progress, **study)
        print_report(done.written)
        done.report.raise_failures()
