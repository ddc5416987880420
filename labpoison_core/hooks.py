"""The hooks that a plugin module may implement. Its entry-point group is ``labpoison``."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import pluggy

if TYPE_CHECKING:
    from pathlib import Path

    import click

    from labpoison_core.contracts import Attack, Dataset, DatasetSource, Defense, Imported
    from labpoison_core.data.reading import Reading
    from labpoison_core.evaluator import Evaluator
    from labpoison_core.study import Protocol

hookspec = pluggy.HookspecMarker("labpoison")
hookimpl = pluggy.HookimplMarker("labpoison")


@hookspec
def labpoison_attacks() -> Sequence[type[Attack[Any, Any]]]:
    """Return attack classes."""


@hookspec
def labpoison_defenses() -> Sequence[type[Defense[Any, Any]]]:
    """Return defence classes."""


@hookspec
def labpoison_evaluators() -> Sequence[type[Evaluator[Any]]]:
    """Return evaluator classes."""


@hookspec
def labpoison_datasets() -> Sequence[type[DatasetSource]]:
    """Return the classes of named datasets."""


@hookspec(firstresult=True)
def labpoison_read(source: object, reading: Reading) -> Dataset | None:
    """Read an existing `pathlib.Path` or a Python object; None leaves it to other plugins."""


@hookspec(firstresult=True)
def labpoison_read_poison(path: Path, dataset: Dataset, protocol: Protocol) -> Imported | None:
    """Read a poison of `dataset` that was made elsewhere; None leaves it to other plugins."""


@hookspec
def labpoison_commands() -> Sequence[click.Command]:
    """Return further subcommands of ``labpoison``."""
