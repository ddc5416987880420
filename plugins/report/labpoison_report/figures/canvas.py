"""The data, style and layout that all figures share."""

from collections import defaultdict
from contextlib import AbstractContextManager
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import matplotlib as mpl
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from labpoison_core import Report
from labpoison_core.arrays import Arrays
from labpoison_core.study import protocol_facts, split_shared_columns
from labpoison_report.comparison import Series
from labpoison_report.reading import stored_data

COLUMNS = 3
_COLOURS = [mpl.colormaps["tab20"](i) for i in [*range(0, 20, 2), *range(1, 20, 2)]]
_STYLE: dict[Any, Any] = {
    "text.parse_math": False,  # Do not read a $ in a name as mathematics.
    "text.usetex": False,
    "pdf.fonttype": 42,  # Publishers reject Type 3 fonts.
    "font.size": 9,
    "axes.titlesize": 9,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "legend.frameon": False,
    "savefig.dpi": 160,
    "savefig.bbox": "tight",
}


@dataclass(frozen=True)
class Plot:
    """One figure of a report.

    Attributes
    ----------
    name : str
        The start of its file names.
    caption : str
        The text under it on the HTML page.
    figure : Figure
        The matplotlib figure.
    """

    name: str
    caption: str
    figure: Figure


@dataclass(frozen=True)
class FigureData:
    """The results on one dataset, as given to each function that draws a figure.

    Attributes
    ----------
    report : Report
        The results on all datasets, with access to the stored arrays.
    series : list of Series
        The conditions on this dataset.
    defense : str
        The defence to show in single-defence figures.
    budget : float
        The budget to show in single-budget figures, as a fraction.
    """

    report: Report
    series: list[Series]
    defense: str
    budget: float

    @cached_property
    def data(self) -> Arrays:
        return stored_data(self.report, self.series[0].rows[0])

    @cached_property
    def classes(self) -> list[str]:
        """The class names, without any leading path that they all share."""
        names = self.data["class_names"].tolist()
        folder = names[0][: names[0].rfind("/") + 1]
        is_shared = all(name.startswith(folder) for name in names)
        return [name.removeprefix(folder) for name in names] if is_shared else names

    @cached_property
    def attacked(self) -> list[Series]:
        return [each for each in self.series if each.summary.attack != "none"]

    @cached_property
    def curves(self) -> dict[str, list[Series]]:
        """The attacked conditions, grouped by attack and by the protocol options that differ."""
        _, facts = split_shared_columns(
            [protocol_facts(each.summary.protocol) for each in self.attacked]
        )
        curves = defaultdict(list)
        for each, own in zip(self.attacked, facts, strict=True):
            marks = [f"{key} {value}" for key, value in own.items() if value]
            curves[", ".join([each.summary.aimed_attack, *marks])].append(each)
        return {
            name: sorted(curve, key=lambda s: s.summary.budget) for name, curve in curves.items()
        }

    @cached_property
    def selected(self) -> list[tuple[str, Series]]:
        """The chosen defence's conditions at the nearest budget, the strongest attack first."""
        named = [(name, each) for name, curve in self.curves.items() for each in curve]
        named = [(name, each) for name, each in named if each.summary.defense == self.defense]
        budgets = [each.summary.budget for _, each in named]
        nearest = min(budgets, key=lambda budget: abs(budget - self.budget), default=None)
        chosen = [(name, each) for name, each in named if each.summary.budget == nearest]
        return sorted(chosen, key=lambda pair: -(pair[1].summary.drop or 0))


def style() -> AbstractContextManager[None]:
    return mpl.rc_context(_STYLE)


def colour(index: int) -> Any:
    return _COLOURS[index % len(_COLOURS)]


def line_style(index: int) -> dict[str, Any]:
    """Return a line's colour and marker. The marker identifies it in greyscale print."""
    return {"color": colour(index), "marker": "os^Dv<>"[index % 7], "markersize": 4}


def panels(
    count: int, width: float = 4.0, height: float = 3.0, columns: int = COLUMNS, **sharing: Any
) -> tuple[Figure, list[Axes]]:
    columns = min(count, columns)
    rows = -(-count // columns)
    figure = Figure((width * columns, height * rows), layout="constrained")
    axes = list(figure.subplots(rows, columns, squeeze=False, **sharing).flat)
    for unused in axes[count:]:
        unused.remove()
    return figure, axes[:count]


def legend(figure: Figure, handles: dict[str, Any]) -> None:
    """Put one legend beside the panels, which keep their size however long the names are."""
    place = {"loc": "center left", "bbox_to_anchor": (1, 0.5), "ncols": 1 + len(handles) // 20}
    figure.legend(list(handles.values()), list(handles), **place)  # type: ignore[call-overload]
