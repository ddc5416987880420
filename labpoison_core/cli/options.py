"""Options that commands share, those of plugins included."""

from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar, get_args

import click

from labpoison_core.contracts import Knowledge
from labpoison_core.data.reading import READING
from labpoison_core.registry import load_plugin
from labpoison_core.study import PITFALLS, QUICK, Protocol

CommandT = TypeVar("CommandT", bound=Callable[..., None])

METHOD = "NAME[:key=value,...]"


class SeveralValues(click.Command):
    """Lets a repeatable option take several values at once: ``--budget 5% 10%``."""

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


_OPTIONS: dict[str, dict[str, Any]] = {
    "attack": {
        "multiple": True,
        "required": True,
        "metavar": METHOD,
        "help": "See list-attacks; 'none' runs clean only, 'paper' the main attacks.",
    },
    "dataset": {
        "multiple": True,
        "default": ["demo"],
        "metavar": "NAME|PATH",
        "help": "See list-datasets.  [default: demo]",
    },
    "defense": {
        "multiple": True,
        "metavar": METHOD,
        "help": "See list-defenses.  [default: gcn, or graph-gcn]",
    },
    "budget": {
        "multiple": True,
        "metavar": "SHARE",
        "help": "The share of labels to flip, as 10% or 0.1.  [default: 10%]",
    },
    "flips": {"multiple": True, "type": int, "help": "A count, in place of --budget."},
    "knowledge": {
        "type": click.Choice(get_args(Knowledge)),
        "help": "What the attacker sees.  [default: full]",
    },
    "victim": {
        "metavar": METHOD,
        "help": "What adaptive attacks aim at.  [default: the evaluated defence]",
    },
    "evaluator": {"metavar": METHOD, "help": "[default: the one for the dataset]"},
    "labeled": {"type": int, "help": "Labelled nodes or training graphs."},
    "edges": {"metavar": "FILE", "help": "Your table of edges, in place of a dataset."},
    "labels": {"metavar": "FILE", "help": "Your table of nodes and their labels."},
    "features": {"metavar": "FILE", "help": "Your table of features."},
    "id-column": {"metavar": "NAME", "help": "The column of node ids, where that is unclear."},
    "label-column": {"metavar": "NAME", "help": "The column of labels, likewise."},
    "ignore-column": {"multiple": True, "metavar": "NAME", "help": "Not to be used as a feature."},
    "directed": {"is_flag": True, "help": "Pass messages along each edge's direction only."},
    "unweighted": {"is_flag": True, "help": "Ignore the edges' weights."},
    "largest-component": {"is_flag": True, "help": "Drop the rest of your graph."},
    "pitfall": {
        "multiple": True,
        "metavar": "p1..p6|all",
        "help": "Commit a flaw of earlier evaluations: "
        + "; ".join(f"{key} {text}" for key, text in PITFALLS.items())
        + ".",
    },
    "plugin": {
        "multiple": True,
        "metavar": "FILE.py",
        "expose_value": False,
        "callback": lambda context, option, paths: list(map(load_plugin, paths)),
        "help": "Run this Python file and register the methods that it defines.",
    },
    "seed": {"type": int, "help": f"[default: {Protocol.seed}]"},
    "device": {"metavar": "DEVICE", "help": f"[default: {Protocol.device}]"},
    "splits": {"type": int, "help": f"[default: {Protocol.splits}]"},
    "trials": {"type": int, "help": f"Tuning trials.  [default: {Protocol.trials}]"},
    "folds": {"type": int, "help": f"Fits for each setting.  [default: {Protocol.folds}]"},
    "quick": {
        "is_flag": True,
        "help": "{splits} splits, {trials} trials, {folds} folds.".format(**QUICK),
    },
    "jobs": {"type": int, "help": "Worker processes.  [default: as cores and memory allow]"},
    "scheduler": {"metavar": "ADDRESS", "help": "Compute on this Dask cluster instead."},
    "dry-run": {"is_flag": True, "help": "Only count the cells and estimate their time."},
    "out": {"type": Path, "metavar": "DIR", "help": "Run folder.  [default: a new one in runs/]"},
    "json": {"is_flag": True, "help": "Print JSON."},
}
_PARAMETERS = {"pitfall": "pitfalls", "json": "as_json"}


def options(names: str, **changes: Any) -> Callable[[CommandT], CommandT]:
    """Add these options of ``eval`` to a command: ``@options("dataset seed jobs")``.

    They reach it under the names that `evaluate` takes, and ``--json`` as ``as_json``.
    ``reading`` stands for all those of `load_dataset`. `changes` are passed to each option.
    """
    names = names.replace("reading", " ".join(READING).replace("_", "-"))

    def decorate(command: CommandT) -> CommandT:
        for name in reversed(names.split()):
            parameter = _PARAMETERS.get(name, name.replace("-", "_"))
            command = click.option(f"--{name}", parameter, **_OPTIONS[name] | changes)(command)
        return command

    return decorate
