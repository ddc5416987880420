"""Results as text, the same in every kind of table."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from html import escape
from typing import TYPE_CHECKING, Any

from rich.cells import cell_len, set_cell_size

from labpoison_core.study.protocol import Protocol

if TYPE_CHECKING:
    from labpoison_core.study.results import Summary

_PROTOCOL = (
    "knowledge",
    "seed",
    "metric",
    "positive",
    "trials",
    "folds",
    "labeled",
    "device",
    "pitfalls",
    "quick",
)
_FACTS = ("dataset", "defense", "splits", "evaluator", "measure", *_PROTOCOL)
_USUAL = Protocol().settings


def condition_line(summary: Summary) -> dict[str, str]:
    """Return the table cells, by column, that name the condition of a `summary`."""
    return {
        "dataset": summary.dataset,
        "defense": summary.defense,
        "attack": summary.aimed_attack,
        "budget": percent(summary.budget),
        "splits": f"{summary.splits}" + (f" ({summary.failed} failed)" if summary.failed else ""),
        "evaluator": summary.evaluator,
        **protocol_facts(summary.protocol),
    }


def summary_line(summary: Summary) -> dict[str, str]:
    """Return the table cells, by column, that ``eval`` prints for a `summary`."""
    return {
        **condition_line(summary),
        "flips": "-" if summary.flips is None else f"{round(summary.flips, 1):g}",
        "clean %": points(summary.clean_score, summary.clean_score_std),
        "poisoned %": points(summary.score, summary.score_std),
        "drop [95% interval]": points(summary.drop, summary.drop_interval),
        **{
            f"{key.replace('_', ' ')} %": points(mean, summary.metric_intervals[key])
            for key, mean in summary.metrics.items()
        },
    }


def protocol_facts(protocol: Mapping[str, Any]) -> dict[str, str]:
    """Return as text the threat model, the seed, and what else in `protocol` is not default."""
    facts = {key: str(protocol[key]) for key in ("knowledge", "seed")}
    for key in _PROTOCOL:
        if (value := protocol[key]) and value != _USUAL[key]:
            facts[key] = " ".join(value) if key == "pitfalls" else str(value).replace("True", "yes")
    return facts


def split_shared_columns(
    lines: Sequence[Mapping[str, str]],
) -> tuple[dict[str, str], list[dict[str, str]]]:
    """Separate what all the lines of a table share from what differs.

    Parameters
    ----------
    lines
        For each line, its cells by column.

    Returns
    -------
    shared : dict
        The columns about the data and the protocol that have one value in every line.
    lines : list of dict
        Every other column, for each line.
    """
    columns: list[str] = []
    for keys in dict.fromkeys(tuple(line) for line in lines):
        for before, key in zip((None, *keys), keys, strict=False):
            if key not in columns:
                columns.insert(columns.index(before) + 1 if before else 0, key)
    shared = {
        key: lines[0][key]
        for key in columns
        if key in _FACTS and len({line.get(key) for line in lines}) == 1
    }
    return shared, [{c: line.get(c, "") for c in columns if c not in shared} for line in lines]


def text_table(columns: Sequence[str], rows: Sequence[Sequence[str]]) -> list[str]:
    """Return the headings and then each of the `rows` as a line, with the columns aligned."""
    grid = [[re.sub(r"[\x00-\x1f\x7f]", " ", cell) for cell in row] for row in (columns, *rows)]
    widths = [max(map(cell_len, column)) for column in zip(*grid, strict=True)]
    return ["  ".join(map(set_cell_size, row, widths, strict=True)).rstrip() for row in grid]


def html_table(above: Sequence[str], columns: Sequence[str], rows: Sequence[Sequence[str]]) -> str:
    """Return the lines `above` a table, its `columns` and its `rows` as HTML for a notebook."""

    def wrapped(tag: str, texts: Sequence[str]) -> str:
        return "".join(f"<{tag}>{escape(text)}</{tag}>" for text in texts)

    body = "".join(f"<tr>{wrapped('td', row)}</tr>" for row in rows)
    table = f"<table><tr>{wrapped('th', columns)}</tr>{body}</table>"
    return f'<div class="tex2jax_ignore mathjax_ignore">{wrapped("p", above)}{table}</div>'


def percent(share: float) -> str:
    """Write a `share` from 0 to 1 as a percentage.

    Examples
    --------
    >>> percent(0.125)
    '12.5%'
    """
    return f"{100 * share:.3g}%"


def points(value: float | None, spread: float | tuple[float, float] | None = None) -> str:
    """Write a share in percentage points.

    Parameters
    ----------
    value
        From 0 to 1, or None.
    spread
        Its standard deviation or its interval.

    Examples
    --------
    >>> points(0.5, (0.4, 0.6))
    '50.0 [40.0, 60.0]'
    """
    if value is None:
        return "-"
    text = f"{100 * value:z.1f}"
    if isinstance(spread, tuple):
        return f"{text} [{points(spread[0])}, {points(spread[1])}]"
    return text if spread is None else f"{text} ± {points(spread)}"
