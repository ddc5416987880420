"""The options that a ``graph.toml`` beside the data declares."""

import tomllib
from dataclasses import fields
from pathlib import Path
from typing import Any

from labpoison_core.data.options import FILES, ReadOptions
from labpoison_core.errors import DataError, suggest


def declaration_path(source: Path) -> Path:
    """Return where the ``graph.toml`` of `source` belongs: in that folder, or beside that file."""
    return (source if source.is_dir() else source.parent) / "graph.toml"


def declared_options(source: Path) -> dict[str, Any] | None:
    """Return the options in the ``graph.toml`` of `source`, with paths that start from its folder.

    It returns None if there is no such file, or if its ``dataset`` or ``edges`` are other data.
    """
    if not (file := declaration_path(source)).is_file():
        return None
    try:
        written = tomllib.loads(file.read_text("utf-8-sig"))
    except ValueError as error:
        raise DataError(f"{file} is not TOML in UTF-8: {error}.") from None
    options = {key.replace("-", "_"): value for key, value in written.items()}
    known = ["dataset", *(field.name for field in fields(ReadOptions))]
    if key := min(options.keys() - known, default=None):
        raise DataError(f"{file}: '{key}' is not an option. {suggest(key, known)}")
    for key in options.keys() & {"dataset", *FILES}:
        options[key] = [file.parent / Path(str(name)).expanduser() for name in _list(options[key])]
    if source.is_dir():
        return None if options.get("dataset") else options
    subjects = options.pop("dataset", []) + options.pop("edges", [])
    return options if not subjects or source.resolve() in map(Path.resolve, subjects) else None


def with_declared(source: object, given: dict[str, Any]) -> ReadOptions:
    """Return the options `given`, and the others that the ``graph.toml`` of `source` has.

    A column that `given` names loses the role that the file gives it.
    """
    given = {k: x for k, x in given.items() if x is not None and (type(x) is not tuple or x)}
    declared = (declared_options(source) if isinstance(source, Path) else None) or {}
    roles = [key for key in {**declared, **given} if "_column" in key]
    named = {str(name).lower() for key in roles for name in _list(given.get(key, []))}
    kept = dict(declared)
    for key in declared.keys() & roles:
        free = [name for name in _list(kept.pop(key)) if str(name).lower() not in named]
        if key in ("feature_column", "ignore_column"):
            given = given | {key: free + _list(given.get(key, []))}
        elif free == _list(declared[key]):
            kept[key] = declared[key]
    if "ignore_file" in given:
        given["ignore_file"] = _list(kept.get("ignore_file", [])) + _list(given["ignore_file"])
    for key, rival in (("unweighted", "weight_column"), ("weight_column", "unweighted")):
        if given.get(key):
            kept.pop(rival, None)
    return ReadOptions(**kept | given)


def _list(value: Any) -> list[Any]:
    return list(value) if isinstance(value, list | tuple) else [value]
