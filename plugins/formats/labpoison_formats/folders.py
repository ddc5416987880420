"""Find which of a folder's files hold the edges, the labels and the features."""

import re
from os import PathLike
from pathlib import Path
from typing import Any

from labpoison_core import DataError
from labpoison_core.data import ReadOptions
from labpoison_formats.names import FILES, OTHERWISE, PART_OF_THE_DATA

TEXT = {".csv", ".tsv", ".tab", ".txt", ".dat", ".edgelist", ".edges", ".cites", ".content"}
TABLES = {*TEXT, ".parquet", ".xlsx", ".npy", ".json", ".jsonl"}
GRAPH_FILES = {".gml", ".graphml", ".mat"}
_DATA = {*TABLES, *GRAPH_FILES, ".npz", ".pt", ".pkl", ".xls", ".ods", ".feather", ".h5", ".mtx"}


def suffix_of(path: Path) -> str:
    """Return the suffix that names a file's format: ``.csv`` for ``a.CSV.gz``."""
    name = path.name.lower()
    return Path(name.removesuffix(".gz")).suffix or (".txt" if name.endswith(".gz") else "")


def find_tables(source: Any, reading: ReadOptions) -> tuple[dict[str, list[Any]], list[str]]:
    """Return the tables of edges, labels and features, and the names of a folder's other data.

    `source` is a folder, a workbook with a sheet of each kind, or else the edges.
    """
    found = {role: _tables(getattr(reading, role)) for role in ("edges", "labels", "features")}
    unread: list[str] = []
    if isinstance(source, Path) and source.is_dir():
        unread = _search(source, found, reading)
    else:
        found["edges"].insert(0, source)
    if not found["labels"]:
        is_workbook = isinstance(source, Path) and suffix_of(source) == ".xlsx"
        found["labels"] = [found["features"].pop(0)] if found["features"] else []
        found["labels"] = found["labels"] or ([source] if is_workbook else [])
    for role in ("edges", "labels"):
        if not found[role]:
            where = source if isinstance(source, Path) else "these edges"
            among = f", or give it as the dataset, from: {', '.join(unread)}" if unread else ""
            raise DataError(
                f"Found no table of {role} for {where}. Name it with --{role} FILE{among}."
            )
    if len(found["labels"]) > 1:
        raise DataError("--labels takes one table. Join them, or give the others as --features.")
    return found, unread


def _tables(given: Any) -> list[Any]:
    """Return a list of tables. A list of labels, or of pairs, is one table."""
    is_several = isinstance(given, list | tuple) and all(
        isinstance(item, str | PathLike) or hasattr(item, "columns") for item in given
    )
    return [] if given is None else list(given) if is_several else [given]


def _search(folder: Path, found: dict[str, list[Any]], reading: ReadOptions) -> list[str]:
    """Fill in the roles that the user left open. Stop if a file that has a role is left over."""
    given = [table for tables in found.values() for table in tables]
    used = {Path(table).resolve() for table in given if isinstance(table, str | PathLike)}
    used |= {path.resolve() for name in reading.ignore_file for path in (folder / name, Path(name))}
    files = [
        file
        for file in sorted(folder.glob("[!.~]*"))
        if suffix_of(file) in _DATA and file.resolve() not in used
        if not file.name.lower().startswith(("readme", "licen"))
    ]
    fitting: dict[str, list[Path]] = {}
    for role, pattern in FILES.items():
        readable = (file for file in files if suffix_of(file) in {*TABLES, ".npz"})
        fitting[role] = [file for file in readable if re.search(pattern, file.name.lower())]
        files = [file for file in files if file not in fitting[role]]
    nodes, splits = fitting.pop("nodes"), fitting.pop("split")
    if not found["labels"] and not fitting["labels"]:
        fitting["labels"], nodes = nodes, []
    for role, pattern in OTHERWISE.items():
        if not (found[role] or fitting[role] or (role == "labels" and fitting["features"])):
            fitting[role] = [file for file in files if re.search(pattern, file.name.lower())]
            files = [file for file in files if file not in fitting[role]]
    for role, candidates in fitting.items():
        if found[role]:  # The user has chosen among them.
            files += candidates + (nodes if role == "features" else [])
        elif len(candidates) > 1 or (role == "features" and len(nodes) > 1):
            names = " and ".join(file.name for file in (candidates[1:] and candidates) or nodes)
            several = "" if role == "labels" else ", which can be repeated"
            raise DataError(
                f"In {folder}, {names} could hold the {role}. Choose with --{role}{several}."
            )
        else:
            found[role] = candidates + (nodes if role == "features" else [])
    found["features"] += splits
    has_roles = "|".join([PART_OF_THE_DATA, *FILES.values()])
    chosen = {file for candidates in (*fitting.values(), nodes) for file in candidates}
    for file in files if found["edges"] and (found["labels"] or found["features"]) else ():
        if file not in chosen and re.search(has_roles, file.name.lower()):
            raise DataError(
                f"{file} looks like part of the data, and would not be read. If it is a table of "
                f"nodes, give it as --features; else give --ignore-file {file.name}. A split "
                "belongs in a column of a table of nodes."
            )
    return sorted(file.name for file in files)
