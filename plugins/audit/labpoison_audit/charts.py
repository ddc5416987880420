"""The charts of the HTML page, as SVG."""

import io
import re

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from labpoison_audit.findings import Audit
from labpoison_audit.wording import metric_name
from labpoison_report.figures import style

CLEAN, RANDOM, WORST, MUTED = "#2b6cb0", "#718096", "#c53030", "#a0aec0"


def charts(audit: Audit) -> dict[str, str]:
    """Return a chart for some of the sections, by their keys."""
    drawn = {}
    with style():
        for key, draw, height in (
            ("damage", _damage, 2.6),
            ("defenses", _defenses, 0.9 + 0.3 * len(audit.measured.defenses)),
        ):
            figure = Figure((7, height), layout="constrained")
            draw(figure.subplots(), audit)
            figure.legend(loc="outside upper center", ncols=3)
            figure.savefig(text := io.StringIO(), format="svg", metadata={"Date": None})
            svg = text.getvalue()
            drawn[key] = re.sub(r"<!--.*?-->", "", svg[svg.index("<svg") :], flags=re.S)
    return drawn


def _damage(axes: Axes, audit: Audit) -> None:
    measured = audit.measured
    flips, clean = [0, *(x.flips for x in measured.damage)], measured.defenses[0].clean
    axes.plot(
        flips,
        [clean, *(x.random for x in measured.damage)],
        "o-",
        color=RANDOM,
        label="random flips",
    )
    axes.plot(
        flips, [clean, *(x.worst for x in measured.damage)], "s-", color=WORST, label="worst found"
    )
    axes.axhline(measured.baseline, color=MUTED, linestyle="--", label="naming the largest class")
    axes.set(xlabel="flipped labels", ylabel=metric_name(audit.metric))
    axes.yaxis.set_major_formatter(PercentFormatter(1, decimals=0))
    axes.locator_params(axis="x", integer=True)


def _defenses(axes: Axes, audit: Audit) -> None:
    ranked = sorted(audit.measured.defenses, key=lambda x: (not x.objection, x.worst))
    rows, clean, worst = range(len(ranked)), [x.clean for x in ranked], [x.worst for x in ranked]
    axes.hlines(rows, worst, clean, color=MUTED)
    axes.plot(clean, rows, "o", color=CLEAN, label="no flips")
    axes.plot(worst, rows, "s", color=WORST, label="worst found")
    axes.axvline(
        audit.measured.baseline, color=MUTED, linestyle="--", label="naming the largest class"
    )
    axes.set_yticks(rows, [x.defense[:40] for x in ranked])
    axes.set(xlabel=metric_name(audit.metric), ylim=(-0.5, len(ranked) - 0.5))
    axes.xaxis.set_major_formatter(PercentFormatter(1, decimals=0))
