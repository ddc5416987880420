"""The hook through which other plugins add figures to a report."""

from collections.abc import Callable, Sequence

import pluggy

from labpoison_report.figures.canvas import FigureData, Plot


@pluggy.HookspecMarker("labpoison")
def labpoison_figures() -> Sequence[Callable[[FigureData], Plot | None]]:  # type: ignore[empty-body]
    """Return functions that draw a figure of one dataset's results, or None if it does not apply.

    Mark the implementation with ``@hookimpl(optionalhook=True)``, so that its plugin also loads
    without this one.
    """
