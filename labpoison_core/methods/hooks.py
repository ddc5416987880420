"""The hooks that a plugin module may implement. Its entry-point group is ``labpoison``."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import pluggy

hookspec = pluggy.HookspecMarker("labpoison")

hookimpl = pluggy.HookimplMarker("labpoison")
"""The decorator that marks a function of a plugin module as the implementation of a hook."""


@hookspec
def labpoison_attacks() -> Sequence[type]:
    """Return subclasses of `Attack`."""


@hookspec
def labpoison_defenses() -> Sequence[type]:
    """Return subclasses of `Defense`."""


@hookspec
def labpoison_evaluators() -> Sequence[type]:
    """Return subclasses of `Evaluator`."""


@hookspec
def labpoison_datasets() -> Sequence[type]:
    """Return subclasses of `DatasetSource`."""


@hookspec
def labpoison_attack_groups() -> Mapping[str, Sequence[str]]:
    """Return names that stand for several attacks, each with the names of those attacks."""


@hookspec(firstresult=True)
def labpoison_read(source: object, reading: Any) -> Any:
    """Return the `Dataset` at an existing path or in a Python object, given the `ReadOptions`.

    None leaves it to other plugins.
    """


@hookspec(firstresult=True)
def labpoison_read_nodes(path: Path, dataset: Any) -> Any:
    """Return the row numbers of the nodes of a `NodeDataset` that the file at `path` lists.

    None leaves it to other plugins.
    """


@hookspec(firstresult=True)
def labpoison_read_poison(path: Path, dataset: Any, protocol: Any) -> Any:
    """Return the `Imported` poison at `path`, given its `Dataset` and the study's `Protocol`.

    None leaves it to other plugins.
    """


@hookspec
def labpoison_commands() -> Sequence[Any]:
    """Return Click commands, which become subcommands of ``labpoison``."""
