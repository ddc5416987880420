"""The ``certify`` command."""

import json
from dataclasses import asdict
from pathlib import Path
from typing import Any

import click

from labpoison_certify.study import ATTACKS, DEFENSES, FLIPS, certify
from labpoison_core import options
from labpoison_core.cli import SeveralValues

COLUMNS = [
    "dataset",
    "defense",
    "flips",
    "clean %",
    "certified %",
    "attacked %",
    "strongest attack",
]


@click.command("certify", cls=SeveralValues)
@options("dataset reading", default=None)
@options("defense", help=f"[default: {' '.join(DEFENSES)}]")
@options("flips", help=f"[default: {' '.join(map(str, FLIPS))}]")
@options("attack", required=False, help=f"'none' skips attacks.  [default: {' '.join(ATTACKS)}]")
@options("victim labeled plugin seed splits jobs out json")
def certify_command(as_json: bool, out: Path | None, **study: Any) -> None:
    """Compute certified accuracy against label flips."""
    from labpoison_core.cli import print_table, progress_bar
    from labpoison_core.study import heading, protocol_facts

    with progress_bar() as progress:
        result = certify(out=out or True, progress=progress, **study)
    if as_json:
        bounds = [asdict(bound) for bound in result.bounds]
        click.echo(
            json.dumps({"format": 1, "bounds": bounds, "guarantees": result.guarantees}, indent=1)
        )
        return
    first = result.report.summary[0]
    facts = {"splits": str(first.splits), **protocol_facts(first.protocol)}
    click.echo("\n".join(heading(result.report, facts)))
    lines = [
        [b.dataset, b.defense, str(b.flips)]
        + [f"{100 * share:.1f}" for share in (b.clean, b.certified, b.attacked)]
        + [b.attack]
        for b in result.bounds
    ]
    print_table(COLUMNS, lines, wrap=False)
    click.echo("\nCertified: test nodes that stay correct under any flips of that many labels.")
    for defense, guarantee in result.guarantees.items():
        click.echo(f"{defense}: covers {guarantee}.")
