"""Run the papers' experiments from the study files that come with the package."""

from __future__ import annotations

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
from labpoison_report.writing import Written, write_report
from labpoison_reproduce.published import Published, beside

STUDIES = Path(__file__).parent / "studies"
_NARROWING = ("dataset", "attack", "defense", "budget")


class About(msgspec.Struct, forbid_unknown_fields=True):
    title: str
    note: str = ""
    published: list[Published] = []


@dataclass(frozen=True)
class Reproduction:
    """The rows, and the files written. Any table beside the paper's comes first among these."""

    report: Report
    written: Written


@cache
def experiments() -> dict[str, About]:
    """Return the table ``about`` of each experiment's study file, by the experiment's name."""
    files = sorted(STUDIES.glob("*.toml"), key=lambda f: (f.stem.partition("-")[0], len(f.stem), f))
    tables = {file.stem: tomllib.loads(file.read_text("utf-8"))["about"] for file in files}
    return msgspec.convert(tables, dict[str, About])


def experiment_study(name: str, options: Mapping[str, Any]) -> Study:
    """Return the study of the experiment `name`, narrowed and overridden by `options`."""
    if name not in (known := experiments()):
        raise LabpoisonError(f"Unknown experiment '{name}'. {suggest(name, known)}")
    parts = read_study(STUDIES / f"{name}.toml")
    for key in (key for key in _NARROWING if options.get(key)):
        wanted = several(options[key])
        if key == "budget":
            wanted = [percent(float(Budget.share(value).amount)) for value in wanted]
        offered = [several(getattr(part, key)) for part in parts]
        present = {value for values in offered for value in values}
        if absent := [value for value in wanted if value not in present]:
            hint = suggest(str(absent[0]), present)
            raise LabpoisonError(f"{name} has no {key} '{absent[0]}'. {hint}")
        kept = ([value for value in values if value in wanted] for values in offered)
        parts = [part.updated(**{key: x}) for part, x in zip(parts, kept, strict=True) if x]
    return Study(config=parts, **{k: x for k, x in options.items() if k not in _NARROWING})


def reproduce(
    name: str, *, out: str | PathLike[str] | None = None, figures: bool = True, **options: Any
) -> Reproduction:
    """Run an experiment, and write its report to the subfolder `name` of the run folder `out`.

    ``dataset``, ``attack``, ``defense`` and ``budget`` keep only those parts of it. The other
    options are `evaluate`'s.
    """
    report = evaluate(experiment_study(name, options), out=out or True)
    assert report.folder
    about = experiments()[name]
    first = [beside(report, about.published, about.note)]
    written = write_report(
        report, report.folder / name, title=about.title, first=first, figures=figures
    )
    return Reproduction(report, written)
