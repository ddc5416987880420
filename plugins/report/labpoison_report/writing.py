"""Write a report's files."""

import base64
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import Any

import jinja2

from labpoison_core import LabpoisonError, Report
from labpoison_core.data import write_csv
from labpoison_report.markup import latex, markdown
from labpoison_report.outputs import OutputFolder
from labpoison_report.reading import read_run, record
from labpoison_report.tables import Table, class_tables, tables


@dataclass(frozen=True)
class ReportFiles:
    """What `write_report` wrote.

    Attributes
    ----------
    page : Path
        The HTML page. The other files are in the same folder.
    tables : list of Table
        The tables on the page, in order, except the long one of each class.
    """

    page: Path
    tables: list[Table]


def write_report(
    results: Report | str | PathLike[str],
    out: str | PathLike[str] | None = None,
    *,
    against: str | None = None,
    figures: bool = True,
    show_defense: str | None = None,
    show_budget: float = 0.15,
    title: str = "Poisoning study",
    first: Sequence[Table] = (),
) -> ReportFiles:
    """Write tables as CSV, Markdown and LaTeX, figures as PDF and PNG, and all as one HTML page.

    Parameters
    ----------
    results
        What `evaluate` returned, or the path of a run folder.
    out
        The output folder; by default ``report/`` in the run folder. An earlier report there is
        replaced. Files that you added or edited are never replaced.
    against
        The name of a defence to compare the others with, paired by split.
    figures
        Whether to draw the figures, which takes longer.
    show_defense
        The defence shown in single-defence figures, such as the confusion matrices and t-SNE.
        By default ``gcn`` if it was run, and otherwise the first defence.
    show_budget
        The budget shown in single-budget figures, as a fraction. The nearest one run is used.
    title
        The title of the HTML page.
    first
        Extra tables to put before the others.

    Returns
    -------
    ReportFiles
        The path of the HTML page, and the tables.
    """
    report = results if isinstance(results, Report) else read_run(results)
    if not (out := out or (report.folder and report.folder / "report")):
        raise LabpoisonError("These results have no run folder. Pass the output folder as out=.")
    all_tables = [*first, *tables(report, against)]
    output = OutputFolder(Path(out), "report")
    is_inside = report.folder and output.path.resolve().parent == report.folder.resolve()
    if is_inside and (output.path / "rows.csv").exists():
        output.set_aside(output.path.iterdir())
    with output.replacing() as folder:
        _write_records(folder / "rows.csv", [record(row) for row in report.rows])
        written = [*all_tables, *class_tables(report)]
        for table in written:
            _write_records(folder / f"{table.name}.csv", table.records)
        (folder / "tables.md").write_text("\n".join(map(markdown, written)), "utf-8")
        (folder / "tables.tex").write_text("\n".join(map(latex, all_tables)), "utf-8")
        images = list(_write_figures(report, folder, show_defense, show_budget)) if figures else []
        templates = jinja2.Environment(loader=jinja2.PackageLoader(__package__), autoescape=True)
        page = templates.get_template("report.html").render(
            title=title, tables=written, images=images
        )
        (folder / "index.html").write_text(page, "utf-8")
    return ReportFiles(output.path / "index.html", all_tables)


def _write_records(path: Path, records: list[dict[str, Any]]) -> None:
    columns = list(dict.fromkeys(key for each in records for key in each))
    write_csv(path, columns, (map(each.get, columns) for each in records))


def _write_figures(
    report: Report, folder: Path, defense: str | None, budget: float
) -> Iterator[dict[str, str]]:
    from labpoison_report.figures import draw, style

    taken: set[str] = set()
    with style():
        for dataset, plot in draw(report, defense, budget):
            stem = re.sub(r"[^a-z0-9]+", "-", f"{plot.name} {dataset.lower()[-60:]}").strip("-")
            while stem in taken:
                stem += "_"
            taken.add(stem)
            for suffix in ("pdf", "png"):
                plot.figure.savefig(folder / f"{stem}.{suffix}")
            png = base64.b64encode((folder / f"{stem}.png").read_bytes()).decode()
            yield {"dataset": dataset, "caption": plot.caption, "file": stem, "png": png}
