"""Write an audit's page and lists."""

import json
from dataclasses import asdict, fields
from pathlib import Path

import jinja2

from labpoison_audit.answers import answers
from labpoison_audit.findings import Audit, Danger, Prediction, Suspect
from labpoison_core import write_csv

PAGE = "audit.html"
LISTED = 20


def as_json(audit: Audit) -> str:
    notes = answers(audit, 0)[-1].text
    return json.dumps({"format": 1, **asdict(audit), "method": notes}, indent=1, default=str)


def write_files(audit: Audit, folder: Path) -> None:
    for name, kind in {"dangerous": Danger, "suspects": Suspect, "predictions": Prediction}.items():
        rows = (vars(item).values() for item in getattr(audit, name))
        write_csv(folder / f"{name}.csv", [field.name for field in fields(kind)], rows)
    (folder / "audit.json").write_text(as_json(audit), "utf-8")
    templates = jinja2.Environment(loader=jinja2.PackageLoader(__package__), autoescape=True)
    page = templates.get_template(PAGE).render(audit=audit, answers=answers(audit, LISTED))
    (folder / PAGE).write_text(page, "utf-8")
