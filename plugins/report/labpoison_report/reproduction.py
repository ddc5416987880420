"""Run the papers' experiments from the study files that come with the package."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, replace
from os import PathLike
from pathlib import Path
from typing import Any

import msgspec

from labpoison_core import (
    Budget,
    LabpoisonError,
    Report,
    StudyFile,
    evaluate,
    percent,
    read_study,
    suggest,
)
from labpoison_report.published import Published, beside
from labpoison_report.writing import Written, write_report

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


def experiments() -> dict[str, About]:
    files = sorted(STUDIES.glob("*.toml"), key=lambda f: (f.stem.partition("-")[0], len(f.stem), f))
    return {file.stem: msgspec.convert(read_study(file).about, About) for file in files}


def narrowed(name: str, options: Mapping[str, Any]) -> dict[str, Any]:
    """Return the arguments of `evaluate` for the part of an experiment that `options` name."""
    if name not in (known := experiments()):
        raise LabpoisonError(f"Unknown experiment '{name}'. {suggest(name, known)}")
    study: StudyFile = read_study(STUDIES / f"{name}.toml")
    parts = study.parts
    for key in (key for key in _NARROWING if options.get(key)):
        wanted = options[key] if isinstance(options[key], list | tuple) else [options[key]]
        if key == "budget":
            wanted = [percent(float(Budget.share(value).amount)) for value in wanted]
        present = {value for part in parts for value in part.get(key, [])}
        for value in set(wanted) - present:
            raise LabpoisonError(f"{name} has no {key} '{value}'. {suggest(str(value), present)}")
        parts = [part | {key: [x for x in part.get(key, []) if x in wanted]} for part in parts]
        parts = [part for part in parts if part[key]]
    rest = {key: value for key, value in options.items() if key not in _NARROWING}
    return rest | {"config": replace(study, parts=parts)}


def reproduce(
    name: str, *, out: str | PathLike[str] | None = None, figures: bool = True, **options: Any
) -> Reproduction:
    """Run an experiment, and write its report to the subfolder `name` of the run folder `out`.

    ``dataset``, ``attack``, ``defense`` and ``budget`` keep only those parts of it. The other
    options are `evaluate`'s.
    """
    report = evaluate(out=out or True, **narrowed(name, options))
    assert report.folder
    about = experiments()[name]
    first = [beside(report, about.published, about.note)]
    written = write_report(
        report, report.folder / name, title=about.title, first=first, figures=figures
    )
    return Reproduction(report, written)
