"""The ``target`` command."""

import json
from dataclasses import asdict
from pathlib import Path
from typing import Any

import click

from labpoison_core import options
from labpoison_core.cli import SeveralValues


@click.command("target", cls=SeveralValues)
@click.option(
    "--node",
    "nodes",
    multiple=True,
    required=True,
    metavar="ID|FILE",
    help="Unlabelled or test nodes.",
)
@click.option("--each", is_flag=True, help="Attack each node separately.")
@click.option(
    "--margin", default=0.0, show_default=True, help="How much higher the new class must score."
)
@click.option(
    "--time-limit", default=60.0, show_default=True, help="Maximum seconds for each search."
)
@options("dataset", multiple=False, default=None)
@options("defense labeled metric positive reading plugin seed device trials folds jobs out json")
def target_command(as_json: bool, out: Path | None, **study: Any) -> None:
    """Find the fewest flips that change given predictions."""
    from labpoison_core.cli import print_table, progress_bar
    from labpoison_linear.targeted.study import target

    with progress_bar() as progress:
        poisons = target(out=out or True, progress=progress, **study)
    if as_json:
        click.echo(json.dumps([asdict(poison) for poison in poisons], indent=1))
        return
    for poison in poisons:
        proof = "the fewest" if poison.proven_fewest else "possibly not the fewest"
        click.echo(f"\nFlips: {len(poison.flips)}, {proof} on the surrogate.")
        print_table(["node", "label", "poisoned label"], poison.flips, wrap=False)
        rows = [
            [
                change.node,
                " -> ".join(change.surrogate),
                " -> ".join(change.victim),
                f"{change.changed:.0%}",
            ]
            for change in poison.turns
        ]
        click.echo()
        print_table(["target", "surrogate", poison.defense, "folds changed"], rows, wrap=False)
