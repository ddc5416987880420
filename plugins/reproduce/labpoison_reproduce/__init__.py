"""Rerun the experiments of the two papers, and compare the results with the published ones."""

from __future__ import annotations

from typing import TYPE_CHECKING

import click
import lazy_loader

from labpoison_core import hookimpl

if TYPE_CHECKING:
    from labpoison_reproduce.reproduction import Reproduction, reproduce

__all__ = ["Reproduction", "reproduce"]
__getattr__, _, _ = lazy_loader.attach(__name__, submod_attrs={"reproduction": __all__})


@hookimpl
def labpoison_commands() -> list[click.Command]:
    from labpoison_reproduce.command import reproduce_command

    return [reproduce_command]
