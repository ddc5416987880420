"""Tables, figures and reproductions of the papers."""

from labpoison_core import hookimpl


@hookimpl
def labpoison_commands() -> list[object]:
    return []
