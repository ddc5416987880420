"""A start for your own plugin, and the tests that it must pass."""

from pathlib import Path

import click

from labpoison_core import hookimpl
from labpoison_devkit.scaffold import KINDS, new_plugin

__all__ = ["new_plugin"]


@click.command("new-plugin")
@click.argument("name")
@click.option("--kind", type=click.Choice(KINDS), default="attack", show_default=True)
def new_plugin_command(name: str, kind: str) -> None:
    """Write a package with a working method and its tests, in the new folder NAME."""
    source = new_plugin(name, kind)
    folder, method = Path(name), name.removeprefix("labpoison-")
    usage = ("--attack sgc-bin " + f"--{kind} " * (kind != "attack") + method) + " gcn" * (
        kind == "defense"
    )
    click.echo(f"Wrote {folder}. Put your {kind} in {source}, and then:")
    click.echo(
        f"  pip install -e './{folder}[test]'\n  pytest {folder}\n  labpoison eval {usage} --quick"
    )


@hookimpl
def labpoison_commands() -> list[click.Command]:
    return [new_plugin_command]
