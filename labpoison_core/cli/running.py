"""The ``eval`` and ``poison`` commands."""

import json
from dataclasses import asdict
from pathlib import Path
from typing import Any

import click

from labpoison_core.cli.shared import SeveralValues, options

_ATTACKING = (
    "budget flips knowledge metric positive victim evaluator labeled pitfall clean-validation "
    "plugin seed device"
)


@click.command("eval", cls=SeveralValues)
@options("attack dataset", required=False, default=None)
@options(f"defense {_ATTACKING} splits trials folds")
@options("quick reading")
@options("poison config jobs scheduler out dry-run json")
def eval_command(as_json: bool, dry_run: bool, out: Path | None, **study: Any) -> None:
    """Measure the accuracy that attacks cost.

    --dataset, --attack, --defense and --budget take several values; every combination runs.
    """
    from labpoison_core.cli.tables import describe_estimate, print_report, progress_bar
    from labpoison_core.study.api import estimate, evaluate

    if dry_run:
        found = estimate(out=out or False, **study)
        click.echo(json.dumps(asdict(found), indent=1) if as_json else describe_estimate(found))
        return
    with progress_bar() as progress:
        report = evaluate(out=out or True, progress=progress, **study)
    if as_json:
        click.echo(json.dumps(report.to_dict(), indent=1))
    else:
        print_report(report)
    report.raise_failures()


@click.command("poison", cls=SeveralValues)
@options(f"attack {_ATTACKING}")
@options("dataset reading", default=None)
@click.option("--split", type=int, default=0, show_default=True, help="Which split, from 0.")
@click.option("--out", type=Path, required=True, metavar="PATH", help="What to write.")
@click.option("--force", is_flag=True, help="Replace it if it exists.")
def poison_command(out: Path, force: bool, **study: Any) -> None:
    """Write the poisoned labels of one split as CSV, or its poisoned graphs as a TU folder."""
    from labpoison_core.study.api import poison

    if out.exists() and not force:
        raise click.ClickException(f"{out} exists. Give another path, or --force to replace it.")
    if not out.parent.is_dir():
        raise click.ClickException(f"Cannot write {out}: there is no folder {out.parent}.")
    poisoned = poison(**study)
    poisoned.save(out)
    click.echo(f"Wrote {out} with {poisoned.flips} flips.")
