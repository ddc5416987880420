"""Study files: the options of ``eval``, in TOML."""

import tomllib
from dataclasses import fields
from os import PathLike
from pathlib import Path
from typing import Any

from labpoison_core.errors import LabpoisonError, suggest
from labpoison_core.methods.plugins import load_plugin, registry
from labpoison_core.study.options import RunOptions, Study, several

_PATHS = ("dataset", "edges", "labels", "features", "poison", "plugin", "out")
_ONLY_AT_TOP = ["plugin", *(field.name for field in fields(RunOptions))]
_IN_PARTS = [f.name for f in fields(Study) if f.name not in (*_ONLY_AT_TOP, "config", "progress")]


def read_study(path: str | PathLike[str]) -> list[Study]:
    """Read a study file, and load the plugins that it names.

    Parameters
    ----------
    path
        A TOML file. The paths in it start from its folder. Its table ``about`` is ignored.

    Returns
    -------
    list of Study
        One for each ``[[study]]``, with the keys at the top of the file filled in.
    """
    file = Path(path)
    try:
        top = tomllib.loads(file.read_text("utf-8-sig"))
    except FileNotFoundError:
        raise LabpoisonError(f"There is no study file {file}.") from None
    except ValueError as error:
        raise LabpoisonError(f"{file} is not TOML in UTF-8: {error}.") from None
    top.pop("about", None)
    tables = top.pop("study", [{}])
    if not (isinstance(tables, list) and all(isinstance(table, dict) for table in tables)):
        raise LabpoisonError(f"{file}: start each part with [[study]], in double brackets.")
    shared = _options(file, top, [*_IN_PARTS, *_ONLY_AT_TOP])
    for plugin in several(shared.pop("plugin", None)):
        load_plugin(str(plugin))
    return [Study(**shared).updated(**_options(file, table, _IN_PARTS)) for table in tables]


def parts_of(study: Study) -> list[Study]:
    """Return the parts of the study's ``config``, overridden by its other options."""
    options = study.given
    for plugin in several(options.pop("plugin", None)):
        load_plugin(plugin)
    if isinstance(study.dataset, Study):
        options["config"] = options.pop("dataset")
    config = options.pop("config", Study())
    parts = read_study(config) if isinstance(config, str | PathLike) else several(config)
    if not (parts and all(isinstance(part, Study) for part in parts)):
        raise LabpoisonError("config must be a study file, or one or more Study objects.")
    nested = (parts_of(part) if part.config or part.plugin else [part] for part in parts)
    return [part.updated(**options) for some in nested for part in some]


def _options(file: Path, table: dict[str, Any], known: list[str]) -> dict[str, Any]:
    options = {}
    for written, value in table.items():
        key = "pitfalls" if written == "pitfall" else written.replace("-", "_")
        if key not in known:
            raise LabpoisonError(
                f"{file}: '{written}' is not an option here. {suggest(key, known)}"
            )
        options[key] = _relative_to(file, key, value) if key in _PATHS else value
    return options


def _relative_to(file: Path, key: str, value: Any) -> Any:
    if isinstance(value, list):
        return [_relative_to(file, key, item) for item in value]
    if not isinstance(value, str):
        return value
    path = file.parent / Path(value).expanduser()
    is_name = value.partition(":")[0] in registry().entries("dataset") or not path.exists()
    return value if key == "dataset" and is_name and path.name == value else str(path)
