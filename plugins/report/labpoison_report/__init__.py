"""Tables, figures and an HTML page from a run folder."""

from __future__ import annotations

from typing import TYPE_CHECKING

import click
import lazy_loader

from labpoison_core import hookimpl

if TYPE_CHECKING:
    from labpoison_report.outputs import OutputFolder
    from labpoison_report.reading import read_run, to_frame
    from labpoison_report.writing import write_report

__all__ = ["OutputFolder", "read_run", "to_frame", "write_report"]
__getattr__, _, _ = lazy_loader.attach(
    __name__,
    submod_attrs={
        "outputs": ["OutputFolder"],
        "reading": ["read_run", "to_frame"],
        "writing": ["write_report"],
    },
)


@hookimpl
def labpoison_commands() -> list[click.Command]:
    from labpoison_report.commands import report_command

    return [report_command]
