"""The ``list-*`` commands."""

import json
from typing import Any

import click

from labpoison_core.cli.shared import options
from labpoison_core.contracts.filters import Filter
from labpoison_core.methods.listing import list_methods, list_plugins
from labpoison_core.methods.plugins import KINDS, registry
from labpoison_core.study.options import attack_groups


def _list_command(kind: str) -> click.Command:
    @click.command(f"list-{kind}s", help=f"List the installed {kind}s, or the settings of one.")
    @click.argument("name", required=False)
    @options("json plugin")
    def command(name: str | None, as_json: bool) -> None:
        found = list_methods(kind, name)
        if as_json:
            click.echo(json.dumps(found, indent=1))
        elif name:
            _print_settings(found[0])
            if issubclass(registry().find(kind, name), Filter):
                click.echo(f"It is a filter, and can precede another defence: {name}+gcn")
        else:
            _print_items(["name", "task", "plugin", "summary"], found)
            for group, members in attack_groups().items() if kind == "attack" else ():
                click.echo(f"\nThe group '{group}' stands for: {' '.join(members)}")

    return command


@click.command("list-plugins")
@options("json plugin")
def _list_plugins(as_json: bool) -> None:
    """List the installed plugins."""
    if as_json:
        click.echo(json.dumps(list_plugins(), indent=1))
    else:
        _print_items(["name", "summary"], list_plugins())


def _print_settings(method: dict[str, Any]) -> None:
    click.echo(f"{method['name']}: {method['summary']}")
    click.echo(f"For {method['task']} classification, from the plugin {method['plugin']}.\n")
    settings = [
        about
        | {"setting": key, "default": about["default"] or "(required)"}
        | {"tuned over": " ".join(about["tuned"])}
        for key, about in method["details"].items()
    ]
    if not settings:
        click.echo("It has no settings.")
        return
    tuned = ["tuned over"] if any(each["tuned"] for each in settings) else []
    _print_items(["setting", "type", "default", *tuned, "description"], settings)
    click.echo(f"\nWrite settings as {method['name']}:key=value,key=value")


def _print_items(columns: list[str], items: list[dict[str, Any]]) -> None:
    from labpoison_core.cli.tables import print_table

    print_table(columns, [[item[column] for column in columns] for item in items], wrap=True)


LIST_COMMANDS = [*map(_list_command, KINDS), _list_plugins]
