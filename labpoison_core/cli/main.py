"""The ``labpoison`` command."""

import codecs
import io
import logging
import sys
from typing import Any

import click

from labpoison_core.cli.listing import LIST_COMMANDS
from labpoison_core.cli.running import eval_command, poison_command
from labpoison_core.errors import LabpoisonError
from labpoison_core.methods.plugins import registry


class _Messages(logging.Handler):
    """Prints each message to stderr, unless it only repeats the one before."""

    last = ""

    def emit(self, record: logging.LogRecord) -> None:
        prefix = "Warning: " if record.levelno >= logging.WARNING else ""
        if (text := prefix + record.getMessage()) != self.last:
            print(text, file=sys.stderr, flush=True)
        self.last = text


def _spell_in_ascii(error: UnicodeError) -> tuple[str, int]:
    """Replace what the encoding of stdout lacks, so that names stay distinct."""
    assert isinstance(error, UnicodeEncodeError)
    text = error.object[error.start : error.end].replace("±", "+-")
    return text.encode("ascii", "backslashreplace").decode(), error.end


class _Main(click.Group):
    """Adds the plugins' commands, and turns every error that a user can correct into one line."""

    def main(self, *args: Any, **kwargs: Any) -> Any:
        log, handler = logging.getLogger("labpoison"), _Messages()
        log.setLevel(logging.INFO)
        log.addHandler(handler)
        codecs.register_error("labpoison", _spell_in_ascii)
        if isinstance(sys.stdout, io.TextIOWrapper):
            sys.stdout.reconfigure(errors="labpoison")
        try:
            for command in registry().commands:
                self.commands.setdefault(command.name, command)
            return super().main(*args, **kwargs)
        finally:
            log.removeHandler(handler)

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except BrokenPipeError:
            raise
        except click.UsageError as error:
            raise click.UsageError(error.format_message()) from None
        except (LabpoisonError, OSError) as error:
            raise click.ClickException(str(error)) from None


@click.group(
    cls=_Main,
    commands=[eval_command, poison_command, *LIST_COMMANDS],
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
@click.version_option(package_name="labpoison")
def main() -> None:
    """Measure how far a few poisoned labels or graphs can break a graph neural network.

    Start with 'labpoison list-attacks', and then 'labpoison eval --attack NAME'.
    """
