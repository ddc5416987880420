"""Write down how data was read, in a ``graph.toml``."""

from os import PathLike
from os.path import relpath
from pathlib import Path
from typing import Any

import tomlkit

from labpoison_core import DataError
from labpoison_core.data import (
    Dataset,
    ReadOptions,
    declaration_path,
    declared_options,
    with_declared,
)
from labpoison_formats.names import plain

_FILES = ("edges", "labels", "features")


def save_declaration(source: object, dataset: Dataset, options: dict[str, Any]) -> None:
    """Add the roles and the `options` to the ``graph.toml`` of `source`. Its comments stay."""
    if not isinstance(source, str | PathLike) or not (path := Path(source).expanduser()).exists():
        raise DataError("--save needs a file or folder, to write graph.toml beside it.")
    file = declaration_path(path)
    if file.exists() and declared_options(path) is None:
        raise DataError(f"{file} is for other data. Move {path} to a folder of its own.")
    document = tomlkit.parse(file.read_text("utf-8-sig") if file.exists() else "")
    tables = _files(dataset)
    declared: dict[str, Any] = {"dataset": None if path.is_dir() or tables else path.name}
    for kind, names in tables.items():
        paths = [Path(relpath(name, file.parent)).as_posix() for name in names]
        declared[kind] = paths[0] if len(paths) == 1 else paths
    for key, value in (declared | _declared(dataset, with_declared(path, options))).items():
        written = dashed if (dashed := key.replace("_", "-")) in document else key
        if value:
            document[written] = value
        else:
            document.pop(written, None)
    file.write_text(tomlkit.dumps(document), "utf-8")


def _files(dataset: Dataset) -> dict[str, list[str]]:
    """Return the tables of each kind, unless the data is all in one file."""
    found = {
        kind: list(dict.fromkeys(c.file for c in dataset.columns if c.table == kind))
        for kind in _FILES
    }
    tables = {table for tables in found.values() for table in tables}
    if not all(Path(table).is_file() for table in tables):
        raise DataError("--save needs every table to be a file.")
    return found if len(tables) > 1 else {}


def _declared(dataset: Dataset, reading: ReadOptions) -> dict[str, Any]:
    """Return the options that give each column its role again."""

    def named(role: str) -> list[str]:
        names = (column.name for column in dataset.columns if column.role == role)
        return list(dict.fromkeys(name for name in names if not name.startswith("(")))

    def has_one_role(name: str, tables: tuple[str, ...]) -> bool:
        alike = (c for c in dataset.columns if plain(c.name) == plain(name) and c.table in tables)
        return len({column.role for column in alike}) <= 1

    ends = [*named("source"), *named("target")]
    declared = {
        key: list(dict.fromkeys(value)) if isinstance(value, tuple) else value
        for key, value in vars(reading).items()
        if key not in _FILES
    }
    for role in ("id", "label", "weight", "graph"):
        if (
            len(names := named(role)) == 1
            and not declared[f"{role}_column"]
            and has_one_role(names[0], _FILES[:1] if role == "weight" else _FILES[1:])
        ):
            declared[f"{role}_column"] = names[0]
    ignored = [name for name in named("ignored") if has_one_role(name, (*_FILES, "nodes"))]
    return declared | {
        "edge_columns": declared["edge_columns"] or (ends if len(ends) == 2 else None),
        "ignore_column": list({plain(x): x for x in (*reading.ignore_column, *ignored)}.values()),
    }
