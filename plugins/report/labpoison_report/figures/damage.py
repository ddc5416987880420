"""Figures of the accuracy drop that each attack causes."""

from typing import Any

from matplotlib.axes import Axes

from labpoison_core import Summary
from labpoison_core.study import percent
from labpoison_report.comparison import wins
from labpoison_report.figures.canvas import FigureData, Plot, colour, legend, line_style, panels


def drops(results: FigureData) -> Plot | None:
    if not results.attacked:
        return None
    defenses = list(dict.fromkeys(each.summary.defense for each in results.attacked))
    budgets = {each.summary.budget for each in results.attacked}
    if len(budgets) == 1:
        figure, axes = panels(len(defenses), 4.5, 1.2 + len(results.curves) / 4, sharex=True)
    else:
        figure, axes = panels(len(defenses), sharey=True)
    handles, metrics = {}, dict.fromkeys(each.summary.metric for each in results.attacked)
    label = f"drop in {' or '.join(metrics)} (points)"
    for axis, defense in zip(axes, defenses, strict=True):
        axis.set_title(defense)
        for index, (name, curve) in enumerate(results.curves.items()):
            if points := [each.summary for each in curve if each.summary.defense == defense]:
                handles[name] = (_curve if len(budgets) > 1 else _dot)(axis, index, points)
        if len(budgets) > 1:
            axis.set(xlabel="budget (%)", ylabel=label)
            axis.axhline(0, color="grey", linewidth=0.5)
        else:
            axis.set_yticks(range(len(results.curves)), list(results.curves))
            axis.set(
                xlabel=f"{label} at {percent(*budgets)}", ylim=(len(results.curves) - 0.5, -0.5)
            )
            axis.axvline(0, color="grey", linewidth=0.5)
            axis.tick_params(labelleft=axis.get_subplotspec().is_first_col())  # type: ignore[union-attr]
    if len(budgets) > 1:
        legend(figure, handles)
    return Plot("drop", "The drop from the clean score, with paired 95% intervals.", figure)


def _curve(axis: Axes, index: int, points: list[Summary]) -> Any:
    budgets = [100 * point.budget for point in points]
    means, halves = zip(*map(_drop, points), strict=True)
    return axis.errorbar(budgets, means, halves, elinewidth=0.6, capsize=2, **line_style(index))


def _dot(axis: Axes, index: int, points: list[Summary]) -> Any:
    mean, half = _drop(points[0])
    return axis.errorbar(mean, index, xerr=half, capsize=2, **line_style(index))


def _drop(point: Summary) -> tuple[float, float]:
    """Return the drop and half its interval, in points."""
    low, high = point.drop_interval or (0, 0)
    return 100 * (point.drop or 0), 50 * (high - low)


def win_counts(results: FigureData) -> Plot | None:
    if not (counts := sorted(wins(results.series).items(), key=lambda item: item[1][0])):
        return None
    figure, [axis] = panels(1, 5.0, 1.2 + len(counts) / 4)
    bars = axis.barh(range(len(counts)), [won for _, (won, _) in counts], color=colour(0))
    axis.bar_label(bars, [f"{round(won, 1):g} of {total}" for _, (won, total) in counts], padding=3)
    axis.set_yticks(range(len(counts)), [attack for attack, _ in counts])
    axis.set_xlabel("splits won")
    axis.margins(x=0.2)
    caption = "How often each attack left the lowest score, over splits, budgets and defences."
    return Plot("wins", caption, figure)
