"""Write an audit's page and lists."""

import json
from dataclasses import asdict, fields
from pathlib import Path

import jinja2

from labpoison_audit.answers import answers
from labpoison_audit.findings import Audit, InfluentialLabel, Prediction
from labpoison_core.data import write_csv
from labpoison_defenses import Suspect
from labpoison_report import OutputFolder

PAGE = "audit.html"
LISTED = 20
LISTS = {"dangerous": InfluentialLabel, "suspects": Suspect, "predictions": Prediction}


def as_json(audit: Audit) -> str:
    notes = answers(audit, 0)[-1].text
    return json.dumps({"format": 1, **asdict(audit), "method": notes}, indent=1, default=str)


def check_folder(folder: Path) -> None:
    """Raise an error, before any work starts, if the folder has an edited list or page."""
    output = OutputFolder(folder, "audit")
    names = [PAGE, "audit.json", *(f"{name}.csv" for name in LISTS)]
    if (folder / "audit.json").exists() and (folder / "run.json").exists():
        output.set_aside(folder / name for name in names)
    output.check(names)


def write_files(audit: Audit, folder: Path) -> None:
    with OutputFolder(folder, "audit").replacing() as scratch:
        _write(audit, scratch)


def _write(audit: Audit, folder: Path) -> None:
    for name, kind in LISTS.items():
        rows = (vars(item).values() for item in getattr(audit, name))
        write_csv(folder / f"{name}.csv", [field.name for field in fields(kind)], rows)
    (folder / "audit.json").write_text(as_json(audit), "utf-8")
    templates = jinja2.Environment(loader=jinja2.PackageLoader(__package__), autoescape=True)
    page = templates.get_template(PAGE).render(audit=audit, answers=answers(audit, LISTED))
    (folder / PAGE).write_text(page, "utf-8")
