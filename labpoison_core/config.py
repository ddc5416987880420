"""Study files: the options of ``eval``, in TOML."""

import tomllib
from collections.abc import Mapping
from dataclasses import dataclass, field, fields
from os import PathLike
from pathlib import Path
from typing import Any

from labpoison_core.errors import LabpoisonError, suggest
from labpoison_core.planning import OPTIONS
from labpoison_core.registry import load_plugin, registry
from labpoison_core.settings import Count, Settings

_SPELLINGS = {"pitfall": "pitfalls"}
_PATHS = ("dataset", "edges", "labels", "features", "poison", "plugin", "out")


class Place(Settings):
    """Where a study is computed and kept, which changes no result."""

    name = "the study"
    jobs: Count | None = None
    scheduler: str | None = None
    out: str | None = None


@dataclass(frozen=True)
class StudyFile:
    """The arguments of `evaluate` for each part of a study, and the free table ``about``."""

    parts: list[dict[str, Any]] = field(default_factory=lambda: [{}])
    place: Place = field(default_factory=Place)
    about: dict[str, Any] = field(default_factory=dict)

    def overridden(self, options: Mapping[str, Any]) -> list[dict[str, Any]]:
        """Return the parts with `options` in place of their own; None and () are not given."""
        given = {
            key: value
            for key, value in options.items()
            if value is not None and not (isinstance(value, tuple) and not value)
        }
        return [_merged(part, given) for part in self.parts]


def read_study(path: str | PathLike[str]) -> StudyFile:
    """Read a study file and load its plugins. Its paths start from its own folder."""
    file = Path(path)
    try:
        top = tomllib.loads(file.read_text("utf-8-sig"))
    except FileNotFoundError:
        raise LabpoisonError(f"There is no study file {file}.") from None
    except ValueError as error:
        raise LabpoisonError(f"{file} is not TOML in UTF-8: {error}.") from None
    tables, about = top.pop("study", [{}]), top.pop("about", {})
    if not (isinstance(tables, list) and all(isinstance(table, dict) for table in tables)):
        raise LabpoisonError(f"{file}: head each part with [[study]], in double brackets.")
    places = [field.name for field in fields(Place)]
    shared = _options(file, top, [*OPTIONS, *places, "plugin"])
    plugins = shared.pop("plugin", [])
    for plugin in plugins if isinstance(plugins, list) else [plugins]:
        load_plugin(str(plugin))
    place = Place(**{key: shared.pop(key) for key in places if key in shared})
    return StudyFile([_merged(shared, _options(file, t, OPTIONS)) for t in tables], place, about)


def _options(file: Path, table: dict[str, Any], known: list[str]) -> dict[str, Any]:
    options = {}
    for written, value in table.items():
        key = written.replace("-", "_")
        key = _SPELLINGS.get(key, key)
        if key not in known:
            raise LabpoisonError(f"{file}: '{written}' is no option here. {suggest(key, known)}")
        options[key] = _beside(file, key, value) if key in _PATHS else value
    return options


def _beside(file: Path, key: str, value: Any) -> Any:
    if isinstance(value, list):
        return [_beside(file, key, item) for item in value]
    if not isinstance(value, str):
        return value
    path = file.parent / Path(value).expanduser()
    is_name = value.partition(":")[0] in registry().entries("dataset") or not path.exists()
    return value if key == "dataset" and is_name and path.name == value else str(path)


def _merged(general: Mapping[str, Any], special: Mapping[str, Any]) -> dict[str, Any]:
    rivals = {"budget", "flips"} if special.keys() & {"budget", "flips"} else set()
    return {key: value for key, value in general.items() if key not in rivals} | dict(special)
