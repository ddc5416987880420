"""A template for your own plugin, and contract tests for its methods."""

from pathlib import Path

import click

from labpoison_core import hookimpl
from labpoison_devkit.scaffold import KINDS, new_plugin

__all__ = ["new_plugin"]


@click.command("new-plugin")
@click.argument("name")
@click.option(
    "--kind",
    type=click.Choice(KINDS),
    default="attack",
    show_default=True,
    help="The kind of method to create.",
)
def new_plugin_command(name: str, kind: str) -> None:
    """Create a plugin package in the new folder NAME, with an example method and tests."""
    source = new_plugin(name, kind)
    folder, method = Path(name), name.removeprefix("labpoison-")
    usage = {
        "attack": f"--attack sgc-bin {method}",
        "defense": f"--attack sgc-bin --defense {method} gcn",
        "evaluator": f"--attack sgc-bin --evaluator {method}",
    }[kind]
    click.echo(f"Wrote {folder}. Put your {kind} in {source}, and then:")
    click.echo(
        f"  pip install -e './{folder}[test]'\n  pytest {folder}\n  labpoison eval {usage} --quick"
    )


@hookimpl
def labpoison_commands() -> list[click.Command]:
    return [new_plugin_command]
