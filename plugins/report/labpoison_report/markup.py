"""Render tables as Markdown and LaTeX, with special characters escaped."""

import re
from collections.abc import Iterable

from labpoison_report.tables import Table

_LATEX = str.maketrans(
    {char: f"\\{char}" for char in "&%$#_{}"}
    | {char: f"{{{char}}}" for char in "[]*"}  # After a row's end these would be its arguments.
    | {
        "\\": r"\textbackslash{}",
        "~": r"\textasciitilde{}",
        "^": r"\textasciicircum{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
        "`": r"\textasciigrave{}",
        '"': r"\texttt{\char34}",
        "±": r"$\pm$",
    }
)


def markdown(table: Table) -> str:
    def row(cells: Iterable[str]) -> str:
        return "| " + " | ".join(map(_markdown_text, cells)) + " |"

    grid = [row(table.columns), "|---" * len(table.columns) + "|", *map(row, table.cells)]
    parts = [f"## {_markdown_text(table.title)}", *map(_markdown_text, table.notes)]
    return "\n\n".join([*parts, "\n".join(grid)] if table.lines else parts) + "\n"


def latex(table: Table) -> str:
    """Return a ``table`` environment, which needs the packages booktabs and graphicx."""

    def row(cells: Iterable[str]) -> str:
        return " & ".join(map(_latex_text, cells)) + r" \\"

    caption = " ".join(text.rstrip(".") + "." for text in [table.title, *table.notes])
    lines = [
        r"\begin{table}\centering",
        rf"\caption{{{_latex_text(caption)}}}",
        r"\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%",
        rf"\begin{{tabular}}{{{'l' * max(1, len(table.columns))}}}",
        r"\toprule",
        row(table.columns),
        r"\midrule",
        *map(row, table.cells),
        r"\bottomrule",
        r"\end{tabular}}",
        r"\end{table}",
    ]
    return "\n".join(lines) + "\n"


def _markdown_text(text: str) -> str:
    return re.sub(r"[\\`*_<>|&$~#]|(?<=\])[(\[:]", r"\\\g<0>", " ".join(text.split()))


def _latex_text(text: str) -> str:
    return re.sub("-(?=-)", "-{}", " ".join(text.split()).translate(_LATEX))
