"""Audit the labels of your own graph."""

import click

from labpoison_audit.command import audit_command
from labpoison_audit.study import audit
from labpoison_core import hookimpl

__all__ = ["audit"]


@hookimpl
def labpoison_commands() -> list[click.Command]:
    return [audit_command]
