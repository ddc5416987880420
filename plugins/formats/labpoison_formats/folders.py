"""Find which of a folder's files hold the edges, the labels and the features."""

import re
from pathlib import Path
from typing import Any

from labpoison_core import DataError
from labpoison_core.data import ReadOptions

TABLES = {".csv", ".tsv", ".tab", ".txt", ".parquet", ".edgelist", ".cites", ".content"}
_ROLES = {  # A file takes the first that its name fits.
    "edges": r"edge|link|cites|adjacen",
    "features": r"feat|attr",
    "labels": r"label|target|class|node|vert|content",
}


def find_tables(source: Any, reading: ReadOptions) -> dict[str, Any]:
    """Return a path or a DataFrame for each role. `source` is a folder, or else the edges."""
    given = {role: getattr(reading, role) for role in _ROLES}
    found = {role: table for role, table in given.items() if table is not None}
    if isinstance(source, Path) and source.is_dir():
        found = _search(source, found)
    else:
        found.setdefault("edges", source)
    if "labels" not in found and "features" in found:
        found["labels"] = found.pop("features")
    for role in ("edges", "labels"):
        if role not in found:
            where = source if isinstance(source, Path) else "these edges"
            raise DataError(f"Found no table of {role} for {where}. Name it with --{role} FILE.")
    return found


def unused_tables(source: Any, found: dict[str, Any]) -> list[Path]:
    """Return the tables of a folder that have no role."""
    used = {Path(path).resolve() for path in found.values() if isinstance(path, str | Path)}
    files = sorted(source.glob("[!.~]*")) if isinstance(source, Path) else []
    return [f for f in files if f.suffix.lower() in {*TABLES, ".json"} and f.resolve() not in used]


def _search(folder: Path, found: dict[str, Any]) -> dict[str, Any]:
    files, fitting = unused_tables(folder, found), {}
    for role, pattern in _ROLES.items():
        fitting[role] = [file for file in files if re.search(pattern, file.name.lower())]
        files = [file for file in files if file not in fitting[role]]
    nodes = [f for f in fitting["labels"] if not re.search("label|target|class", f.name.lower())]
    if not fitting["features"] and ("labels" in found or len(fitting["labels"]) > len(nodes)):
        fitting["features"] = nodes  # As with nodes.csv beside labels.csv.
        fitting["labels"] = [file for file in fitting["labels"] if file not in nodes]
    for role in (role for role in _ROLES if role not in found and fitting[role]):
        if len(fitting[role]) > 1:
            names = " and ".join(file.name for file in fitting[role])
            raise DataError(f"In {folder}, {names} could hold the {role}. Choose with --{role}.")
        found[role] = fitting[role][0]
    return found
