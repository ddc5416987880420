"""The ``audit`` command."""

from pathlib import Path
from textwrap import fill
from typing import Any

import click

from labpoison_audit.study import audit
from labpoison_core import options

LISTED = 5
GATE_FAILED = 3  # 1 is an error, and 2 a mistake in the options.


@click.command("audit")
@click.argument("dataset", metavar="PATH", required=False)
@options("reading")
@options("defense", help="Your model; repeat it to compare others.  [default: gcn]")
@options("metric", help="What the models are judged by.  [default: macro-f1]")
@options("positive")
@options(
    "budget",
    multiple=False,
    help="The share of flips for comparing defences.  [default: 10%; less if a class is rare]",
)
@click.option(
    "--trusted",
    multiple=True,
    metavar="FILE|ID",
    help="A node whose label is known to be correct, or a table of such ids. Repeatable.",
)
@click.option(
    "--fail-below",
    type=click.FloatRange(0, 1),
    metavar="0.7",
    help=f"Exit with status {GATE_FAILED} if your model's worst score at --budget is below this.",
)
@click.option(
    "--direction",
    nargs=2,
    metavar="LABELLED LOOKS_LIKE",
    help="List only the suspects of one kind, as in: legit fraud.",
)
@click.option(
    "--predict-with",
    metavar="NAME",
    help="The defence that writes predictions.csv.  [default: the recommended one]",
)
@options("splits", help="Number of random splits.  [default: 5, 2 or 1, by number of labels]")
@options("plugin seed device jobs out json")
def audit_command(as_json: bool, out: Path | None, **study: Any) -> None:
    """Measure the effect of wrong labels on your graph, and list the labels to check.

    PATH is a folder of tables, a graph file, or a dataset's name.
    """
    from labpoison_audit import page
    from labpoison_audit.answers import answers
    from labpoison_audit.summary import summary
    from labpoison_core.cli import print_table, progress_bar

    if study["dataset"] is None and not study["edges"]:
        raise click.UsageError(
            "Give a PATH, or --edges and --labels. Example: labpoison audit demo"
        )
    with progress_bar() as progress:
        found = audit(out=out or True, progress=progress, **study)
    if as_json:
        click.echo(page.as_json(found))
    else:
        for answer in answers(found, LISTED, LISTED):
            click.secho(f"\n{answer.question}", bold=True)
            paragraphs = [fill(text, 100, break_on_hyphens=False) for text in answer.text]
            click.echo("\n".join(paragraphs) + "\n")
            print_table(answer.columns, answer.rows, wrap=True)
        click.secho("\nSummary", bold=True)
        for point in summary(found):
            click.echo(fill(f"{point.topic:8} {point.text}", 100, subsequent_indent=" " * 9))
    click.echo(f"Full report: {Path(found.folder or '', page.PAGE)}", err=True)
    if found.passed is False:
        click.echo(f"Gate: {summary(found)[-1].text}", err=True)
        raise click.exceptions.Exit(GATE_FAILED)
