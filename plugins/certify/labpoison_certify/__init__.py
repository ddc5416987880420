"""Certified accuracy against label flips."""

import click

from labpoison_certify.command import certify_command
from labpoison_certify.evaluator import Certify
from labpoison_certify.study import certify
from labpoison_core import hookimpl

__all__ = ["certify"]


@hookimpl
def labpoison_evaluators() -> list[type[Certify]]:
    return [Certify]


@hookimpl
def labpoison_commands() -> list[click.Command]:
    return [certify_command]
