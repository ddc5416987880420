"""Run the papers' experiments from the study files that come with the package."""

import tomllib
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from os import PathLike
from pathlib import Path
from typing import Any

import msgspec

from labpoison_core import LabpoisonError, Report, Study, evaluate
from labpoison_core.errors import suggest
from labpoison_core.study import Budget, percent, read_study, several
from labpoison_report.writing import ReportFiles, write_report
from labpoison_reproduce.published import Published, comparison_table

STUDIES = Path(__file__).parent / "studies"
_FILTERS = ("dataset", "attack", "defense", "budget")


class ExperimentInfo(msgspec.Struct, forbid_unknown_fields=True):
    """The ``about`` table of a study file: its title, a note, and the published numbers."""

    title: str
    note: str = ""
    published: list[Published] = []


@dataclass(frozen=True)
class Reproduction:
    """The outcome of `reproduce`.

    Attributes
    ----------
    report : Report
        The results, as `evaluate` returns them.
    written : ReportFiles
        The HTML page and its tables. The first table is the comparison with the paper.
    """

    report: Report
    written: ReportFiles


@cache
def experiments() -> dict[str, ExperimentInfo]:
    """Return the table ``about`` of each experiment's study file, by the experiment's name."""
    files = sorted(STUDIES.glob("*.toml"), key=lambda f: (f.stem.partition("-")[0], len(f.stem), f))
    tables = {file.stem: tomllib.loads(file.read_text("utf-8"))["about"] for file in files}
    return msgspec.convert(tables, dict[str, ExperimentInfo])


def experiment_study(name: str, options: Mapping[str, Any]) -> Study:
    """Return the study of the experiment `name`, filtered and overridden by `options`."""
    if name not in (known := experiments()):
        raise LabpoisonError(f"Unknown experiment '{name}'. {suggest(name, known)}")
    parts = read_study(STUDIES / f"{name}.toml")
    for key in _FILTERS:
        if not options.get(key):
            continue
        wanted = several(options[key])
        if key == "budget":
            wanted = [percent(float(Budget.share(value).amount)) for value in wanted]
        available = [several(getattr(part, key)) for part in parts]
        present = {value for values in available for value in values}
        if absent := [value for value in wanted if value not in present]:
            hint = suggest(str(absent[0]), present)
            raise LabpoisonError(f"{name} has no {key} '{absent[0]}'. {hint}")
        kept = ([value for value in values if value in wanted] for values in available)
        parts = [part.updated(**{key: x}) for part, x in zip(parts, kept, strict=True) if x]
    return Study(config=parts, **{k: x for k, x in options.items() if k not in _FILTERS})


def reproduce(
    name: str, *, out: str | PathLike[str] | None = None, figures: bool = True, **options: Any
) -> Reproduction:
    """Run an experiment of the papers, and write a report that compares the results.

    Parameters
    ----------
    name
        The experiment, such as ``"table-2"``. ``labpoison reproduce`` lists them.
    out
        The run folder; by default the standard one. The report goes in its subfolder `name`.
    figures
        Whether to draw the figures, which takes longer.
    **options
        ``dataset``, ``attack``, ``defense`` and ``budget`` select parts of the experiment.
        Other options, such as ``splits`` and ``quick``, are passed to `evaluate`.

    Returns
    -------
    Reproduction
        The results and the report's files.
    """
    report = evaluate(experiment_study(name, options), out=out or True)
    assert report.folder
    about = experiments()[name]
    first = [comparison_table(report, about.published, about.note)]
    written = write_report(
        report, report.folder / name, title=about.title, first=first, figures=figures
    )
    return Reproduction(report, written)
