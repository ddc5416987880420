"""Write an audit's page and lists."""

import json
from dataclasses import asdict, fields
from pathlib import Path

import jinja2

from labpoison_audit.answers import answers
from labpoison_audit.charts import charts
from labpoison_audit.findings import Annotator, Audit, InfluentialLabel
from labpoison_audit.summary import summary
from labpoison_core.data import write_csv
from labpoison_defenses import Suspect
from labpoison_report import OutputFolder

PAGE = "audit.html"
LISTED, SUSPECTS = 20, 1000
LISTS = {"dangerous": InfluentialLabel, "suspects": Suspect, "annotators": Annotator}


def as_json(audit: Audit) -> str:
    texts = {
        "summary": {point.topic.lower(): point.text for point in summary(audit)},
        "method": answers(audit, 0, 0)[-1].text,
    }
    return json.dumps({"format": 1, **asdict(audit), **texts}, indent=1, default=str)


def check_folder(folder: Path) -> None:
    """Raise an error, before any work starts, if the folder has an edited list or page."""
    output = OutputFolder(folder, "audit")
    names = [PAGE, "audit.json", "predictions.csv", *(f"{name}.csv" for name in LISTS)]
    if (folder / "audit.json").exists() and (folder / "run.json").exists():
        output.set_aside(folder / name for name in names)
    output.check(names)


def write_files(audit: Audit, folder: Path) -> None:
    with OutputFolder(folder, "audit").replacing() as scratch:
        _write(audit, scratch)


def _write(audit: Audit, folder: Path) -> None:
    for name, kind in LISTS.items():
        if name == "annotators" and not audit.annotators:
            continue
        rows = (vars(item).values() for item in getattr(audit, name))
        write_csv(folder / f"{name}.csv", [field.name for field in fields(kind)], rows)
    classes = audit.predictions[0].scores if audit.predictions else {}
    write_csv(
        folder / "predictions.csv",
        ["node", "predicted", "score", *(f"score_{name}" for name in classes)],
        ([x.node, x.predicted, x.score, *x.scores.values()] for x in audit.predictions),
    )
    (folder / "audit.json").write_text(as_json(audit), "utf-8")
    templates = jinja2.Environment(loader=jinja2.PackageLoader(__package__), autoescape=True)
    page = templates.get_template(PAGE).render(
        audit=audit,
        summary=summary(audit),
        answers=answers(audit, LISTED, SUSPECTS),
        charts=charts(audit),
    )
    (folder / PAGE).write_text(page, "utf-8")
