"""The ``list-*`` commands."""

import json
from collections.abc import Callable
from functools import partial
from typing import Any

import click

from labpoison_core.cli.options import options
from labpoison_core.registry import KINDS, list_methods, list_plugins


def _list_command(kind: str, find: Callable[[], list[dict[str, Any]]]) -> click.Command:
    @click.command(f"list-{kind}s", help=f"List the installed {kind}s.")
    @options("json", help="Print JSON, with any settings.")
    @options("plugin")
    def command(as_json: bool) -> None:
        if as_json:
            click.echo(json.dumps(find(), indent=1))
            return
        from labpoison_core.cli.tables import print_table

        columns = ["name", "summary"] if kind == "plugin" else ["name", "plugin", "summary"]
        print_table(columns, [[item[column] for column in columns] for item in find()], wrap=True)

    return command


LIST_COMMANDS = [
    *(_list_command(kind, partial(list_methods, kind)) for kind in KINDS),
    _list_command("plugin", list_plugins),
]
