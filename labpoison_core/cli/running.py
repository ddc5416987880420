"""The ``eval`` and ``poison`` commands."""

import json
from collections import Counter
from pathlib import Path
from typing import Any

import click

import labpoison_core
from labpoison_core.cli.options import SeveralValues, options

_ATTACKING = (
    "attack dataset budget flips knowledge victim evaluator labeled largest-component pitfall "
    "plugin seed device"
)


@click.command("eval", cls=SeveralValues)
@options(f"{_ATTACKING} defense splits trials folds quick jobs out json")
def eval_command(as_json: bool, out: Path | None, **study: Any) -> None:
    """Measure the accuracy that attacks cost.

    --dataset, --attack, --defense and --budget take several values; every combination runs.
    """
    from labpoison_core.cli.tables import print_report, progress_bar

    with progress_bar() as progress:
        report = labpoison_core.evaluate(out=out or True, progress=progress, **study)
    if as_json:
        click.echo(json.dumps(report.to_dict(), indent=1))
    else:
        print_report(report)
    causes = Counter(f"{row.attack} against {row.defense}: {row.error}" for row in report.failures)
    if causes:
        lines = (f"{count} of the cells failed, {cause}" for cause, count in causes.items())
        raise click.ClickException("\n".join(lines))


@click.command("poison", cls=SeveralValues)
@options(_ATTACKING)
@click.option("--split", type=int, default=0, show_default=True, help="Which split, from 0.")
@click.option("--out", type=Path, required=True, metavar="PATH", help="What to write.")
@click.option("--force", is_flag=True, help="Replace it if it exists.")
def poison_command(out: Path, force: bool, **study: Any) -> None:
    """Write the poisoned labels of one split as CSV, or its poisoned graphs as a TU folder."""
    if out.exists() and not force:
        raise click.ClickException(f"{out} exists. Give another path, or --force to replace it.")
    if not out.parent.is_dir():
        raise click.ClickException(f"Cannot write {out}: there is no folder {out.parent}.")
    poisoned = labpoison_core.poison(**study)
    poisoned.save(out)
    click.echo(f"Wrote {out} with {poisoned.flips} flips.")
