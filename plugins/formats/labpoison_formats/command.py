"""The ``inspect`` command."""

import json
from typing import Any

import click

from labpoison_core import options


@click.command("inspect")
@click.argument("dataset", metavar="PATH", required=False)
@options("reading plugin json")
@click.option("--save", is_flag=True, help="Write graph.toml beside the data, for every command.")
def inspect_command(as_json: bool, **reading: Any) -> None:
    """Show how your data is read: each column's role, the classes, the split and what is left out.

    PATH is a folder of tables, a graph file, or a dataset's name.
    """
    from labpoison_formats.inspection import inspect

    if reading["dataset"] is None and not reading["edges"]:
        raise click.UsageError("Give a PATH, or --edges and --labels.")
    found = inspect(**reading)
    click.echo(json.dumps(found.to_dict(), indent=1) if as_json else repr(found))
