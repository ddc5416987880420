"""Options that commands share, those of plugins included."""

from collections.abc import Callable
from dataclasses import Field, fields
from typing import Any, Literal, get_args, get_origin

import click

from labpoison_core.data.options import ReadOptions
from labpoison_core.methods.plugins import load_plugin
from labpoison_core.methods.settings import annotation_of
from labpoison_core.methods.values import Count
from labpoison_core.study.options import Study


class SeveralValues(click.Command):
    """A Click command whose repeatable options also take several values: ``--budget 5% 10%``."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        repeatable = {name for param in self.params if param.multiple for name in param.opts}
        spread: list[str] = []
        option = None
        for arg in args:
            if arg.startswith("-") and not arg[1:2].isdigit():
                option = arg.partition("=")[0]
            elif option in repeatable and spread[-1] != option:
                spread.append(option)
            spread.append(arg)
        return super().parse_args(ctx, spread)


def _option_of(field: Field[Any]) -> dict[str, Any]:
    """Return the arguments of ``click.option``. Its default stays None, which means not given."""
    annotation, text = annotation_of(Study, field.name), field.metadata["help"]
    if annotation is bool:
        kind: dict[str, Any] = {"is_flag": True, "default": None}
    elif get_origin(annotation) is Literal:
        kind = {"type": click.Choice(get_args(annotation))}
    else:
        kind = {"type": int} if annotation in (int, Count, Count | None) else {}
    if field.default is not False and field.default not in (None, ()):
        text += f"  [default: {field.default}]"
    return {**kind, "help": text, **field.metadata["cli"]}


_OPTIONS: dict[str, dict[str, Any]] = {field.name: _option_of(field) for field in fields(Study)}
_OPTIONS["attack"]["required"] = True
_OPTIONS["dataset"]["default"] = ["demo"]
_OPTIONS["dry_run"] = {"is_flag": True, "help": "Only count the cells and estimate their time."}
_OPTIONS["as_json"] = {"is_flag": True, "help": "Print JSON."}
_OPTIONS["plugin"]["expose_value"] = False
_OPTIONS["plugin"]["callback"] = lambda context, option, paths: list(map(load_plugin, paths))
_PARAMETERS = {"pitfall": "pitfalls", "json": "as_json"}


def options[CommandT: Callable[..., None]](
    names: str, **changes: Any
) -> Callable[[CommandT], CommandT]:
    """Return a decorator that adds options of ``eval`` to a Click command.

    The command receives them under the names that `evaluate` takes, and ``--json`` as ``as_json``.

    Parameters
    ----------
    names
        The options without their dashes, separated by spaces. ``reading`` stands for all those of
        `load_dataset`.
    **changes
        Arguments of ``click.option`` to change in each.

    Examples
    --------
    >>> @click.command()
    ... @options("dataset seed")
    ... def show(dataset, seed): ...
    >>> [option.opts for option in show.params]
    [['--dataset'], ['--seed']]
    """
    reading = " ".join(field.name.replace("_", "-") for field in fields(ReadOptions))

    def decorate(command: CommandT) -> CommandT:
        for name in reversed(names.replace("reading", reading).split()):
            parameter = _PARAMETERS.get(name, name.replace("-", "_"))
            command = click.option(f"--{name}", parameter, **_OPTIONS[parameter] | changes)(command)
        return command

    return decorate
