"""The ``audit`` command."""

from pathlib import Path
from textwrap import fill
from typing import Any

import click

from labpoison_audit.study import audit
from labpoison_core import options

LISTED = 5


@click.command("audit")
@click.argument("dataset", metavar="PATH", required=False)
@options("reading")
@options("defense", help="Your model; repeat it to compare others.  [default: gcn]")
@options(
    "budget",
    multiple=False,
    default="10%",
    help="Share of flipped labels for comparing defences.  [default: 10%]",
)
@click.option(
    "--trusted",
    multiple=True,
    metavar="FILE|ID",
    help="A node whose label is known to be correct, or a file of such ids. Repeatable.",
)
@click.option(
    "--fail-below",
    type=click.FloatRange(0, 1),
    metavar="0.7",
    help="Exit with status 1 if your model's worst-case accuracy at --budget is below this.",
)
@options("splits", help="Number of random splits.  [default: 5, 2 or 1, by number of labels]")
@options("plugin seed device jobs out json")
def audit_command(fail_below: float | None, as_json: bool, out: Path | None, **study: Any) -> None:
    """Measure the effect of wrong labels on your graph, and list the labels to check.

    PATH is a folder of tables, a graph file, or a dataset's name.
    """
    from labpoison_audit import page
    from labpoison_audit.answers import answers
    from labpoison_core.cli import print_table, progress_bar
    from labpoison_core.study import percent

    if study["dataset"] is None and not study["edges"]:
        raise click.UsageError(
            "Give a PATH, or --edges and --labels. Example: labpoison audit demo"
        )
    with progress_bar() as progress:
        found = audit(out=out or True, progress=progress, **study)
    if as_json:
        click.echo(page.as_json(found))
    else:
        for answer in answers(found, LISTED):
            click.secho(f"\n{answer.question}", bold=True)
            paragraphs = [fill(text, 100, break_on_hyphens=False) for text in answer.text]
            click.echo("\n".join(paragraphs) + "\n")
            print_table(answer.columns, answer.rows, wrap=False)
    click.echo(f"Full report: {Path(found.folder or '', page.PAGE)}", err=True)
    if fail_below is not None and found.worst_accuracy < fail_below:
        raise click.ClickException(
            f"The worst accuracy found at {percent(found.measured.budget)} is "
            f"{found.worst_accuracy:.4f}, below {fail_below}."
        )
