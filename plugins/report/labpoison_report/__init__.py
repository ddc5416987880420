"""Tables, figures and an HTML page from a run folder, and reproductions of the papers."""

from __future__ import annotations

from typing import TYPE_CHECKING

import click
import lazy_loader

from labpoison_core import hookimpl

if TYPE_CHECKING:
    from labpoison_report.reading import read_run, to_frame
    from labpoison_report.reproduction import reproduce
    from labpoison_report.writing import write_report

__all__ = ["read_run", "reproduce", "to_frame", "write_report"]
__getattr__, _, _ = lazy_loader.attach(
    __name__,
    submod_attrs={
        "reading": ["read_run", "to_frame"],
        "reproduction": ["reproduce"],
        "writing": ["write_report"],
    },
)


@hookimpl
def labpoison_commands() -> list[click.Command]:
    from labpoison_report.commands import report_command, reproduce_command

    return [report_command, reproduce_command]
