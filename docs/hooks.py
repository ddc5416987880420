"""Fill in the reference pages from the code, where a page has ``<!-- generate: WHAT ... -->``."""

import importlib
import re
from collections.abc import Iterable, Iterator
from dataclasses import fields
from typing import Any

import click

from labpoison_core import Study, list_methods
from labpoison_core.cli.main import main
from labpoison_core.methods.plugins import registry


def on_page_markdown(markdown: str, **page: Any) -> str:
    def generate(found: re.Match[str]) -> str:
        what, *arguments = found[1].split()
        return "\n\n".join(_GENERATORS[what](*arguments))

    return re.sub(r"<!-- generate: (.*?) -->", generate, markdown)


def _api(module: str, level: str = "2") -> Iterator[str]:
    for name in sorted(importlib.import_module(module).__all__, key=str.lower):
        yield f"::: {module}.{name}\n    options:\n      heading_level: {level}"


def _commands() -> Iterator[str]:
    commands = dict(main.commands) | {command.name: command for command in registry().commands}
    for name, command in sorted(commands.items()):
        context = click.Context(command, info_name=f"labpoison {name}", terminal_width=88)
        yield f"## {name}\n\n```text\n{command.get_help(context)}\n```"


def _options() -> Iterator[str]:
    rows = ([f"`{f.name}`", f"`{f.default!r}`", f.metadata["help"]] for f in fields(Study))
    yield _table(["Option", "Default", "Meaning"], sorted(rows))


def _methods(kind: str) -> Iterator[str]:
    for method in list_methods(kind):
        origin = f"For {method['task']} classification, from the plugin `{method['plugin']}`."
        yield f"### `{method['name']}`\n\n{method['summary']} {origin}"
        rows = [
            [
                f"`{key}`",
                x["type"],
                x["default"] or "required",
                ", ".join(x["tuned"]),
                x["description"],
            ]
            for key, x in method["details"].items()
        ]
        if rows:
            yield _table(["Setting", "Type", "Default", "Tuned over", "Meaning"], rows)


def _table(columns: list[str], rows: Iterable[list[str]]) -> str:
    lines = [columns, ["---"] * len(columns), *rows]
    return "\n".join(
        "| " + " | ".join(x.replace("|", "\\|") for x in line) + " |" for line in lines
    )


_GENERATORS: dict[str, Any] = {
    "api": _api,
    "commands": _commands,
    "options": _options,
    "methods": _methods,
}
