"""Draw each figure for which a run folder has the results."""

import logging
from collections import defaultdict
from collections.abc import Callable, Iterator
from textwrap import fill

from labpoison_core import LabpoisonError, Report
from labpoison_core.errors import suggest
from labpoison_core.methods import plugin_manager
from labpoison_core.study import heading
from labpoison_report.comparison import all_series
from labpoison_report.figures import damage, hooks, labels
from labpoison_report.figures.canvas import FigureData, Plot, style

__all__ = ["draw", "style"]

log = logging.getLogger("labpoison")

_PLOTTERS = (
    damage.drops,
    damage.win_counts,
    labels.confusion,
    labels.embedding,
    labels.homophily_curves,
    labels.class_sizes,
)


def draw(report: Report, defense: str | None, budget: float) -> Iterator[tuple[str, Plot]]:
    """Yield each figure with the name of its dataset."""
    if defense and defense not in (names := {row.defense for row in report.rows}):
        raise LabpoisonError(f"No row has the defence '{defense}'. {suggest(defense, names)}")
    datasets = defaultdict(list)
    for each in all_series(report):
        datasets[each.summary.dataset, each.rows[0].data_hash].append(each)
    for (dataset, _), series in datasets.items():
        present = [each.summary.defense for each in series]
        shown = next(name for name in (defense, "gcn", present[0]) if name and name in present)
        results = FigureData(report, series, shown, budget)
        _, *warnings = heading(Report([row for each in series for row in each.rows]), {})
        for plotter in (*_PLOTTERS, *_plugin_plotters()):
            try:
                plot = plotter(results)
            except KeyError as missing:
                log.warning(
                    "A figure of %s is left out: the run folder has no %s.", dataset, missing
                )
                continue
            if plot:
                plot.figure.suptitle("\n".join([dataset, *map(fill, warnings)]), fontsize=9)
                yield dataset, plot


def _plugin_plotters() -> list[Callable[[FigureData], Plot | None]]:
    manager = plugin_manager()
    if not getattr(getattr(manager.hook, "labpoison_figures", None), "spec", None):
        manager.add_hookspecs(hooks)
    return [plotter for plotters in manager.hook.labpoison_figures() for plotter in plotters]
