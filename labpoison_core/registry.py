"""Find the installed plugins, and the methods that they register."""

import importlib.util
import inspect
import logging
import re
import sys
from dataclasses import dataclass, replace
from functools import cache, cached_property
from importlib.metadata import EntryPoint, entry_points
from os import PathLike
from pathlib import Path
from typing import Any

import pluggy

from labpoison_core import hooks
from labpoison_core.contracts import Attack, DatasetSource, Defense
from labpoison_core.errors import LabpoisonError, describe, suggest
from labpoison_core.evaluator import Evaluator
from labpoison_core.filters import Filtered
from labpoison_core.method import Method
from labpoison_core.run.code import LOOKUPS
from labpoison_core.run.isolation import contained

log = logging.getLogger("labpoison")

_BASES: list[type[Method]] = [Attack, Defense, Evaluator, DatasetSource]
KINDS = {base.kind: base for base in _BASES}


@dataclass(frozen=True)
class Entry:
    """A registered class and the plugin that supplied it."""

    method: type[Any]
    plugin: str

    def __str__(self) -> str:
        return f"{self.method.__module__}.{self.method.__qualname__} (plugin '{self.plugin}')"


class Registry:
    """A set of plugins. One that is broken is named in a warning and left out."""

    def __init__(self) -> None:
        self.manager = pluggy.PluginManager("labpoison")
        self.manager.add_hookspecs(hooks)
        self._entries: dict[str, list[Entry]] = {kind: [] for kind in KINDS}
        self.commands: list[Any] = []
        self.folders: list[str] = []  # Those of the files that `load_plugin` has loaded.

    def load(self, point: EntryPoint) -> None:
        try:
            with contained():
                self.add(point.load(), point.name)
        except Exception as error:
            log.warning(
                "Plugin '%s' (%s) failed to load and is left out: %s. If its files are missing, "
                "reinstall %s with pip's --force-reinstall --no-deps.",
                point.name,
                point.value,
                describe(error).rstrip("."),
                point.dist.name if point.dist else "it",
            )

    def add(self, plugin: object, name: str) -> None:
        """Register all that a module's hooks return or, if anything is amiss, nothing.

        A module without hooks offers the named methods that it defines.
        """
        if self.manager.is_registered(plugin):
            return  # The full distribution and a plugin's own both name the same module.
        while self.manager.has_plugin(name):
            name += "'"
        self.manager.register(plugin, name)
        try:
            self.manager.check_pending()
            found = {kind: self._call(plugin, f"labpoison_{kind}s") for kind in KINDS}
            if not self.manager.get_hookcallers(plugin):
                found = {kind: _defined_in(plugin, base) for kind, base in KINDS.items()}
                if not any(found.values()):
                    raise LabpoisonError("It has no hook, and defines no method with a 'name'.")
            for kind, methods in found.items():
                for method in methods:
                    _check_class(method, KINDS[kind])
            self.commands += self._call(plugin, "labpoison_commands")
        except Exception:
            self.manager.unregister(plugin)
            raise
        for kind, methods in found.items():
            self._entries[kind] += [Entry(method, name) for method in methods]

    def _call(self, plugin: object, hook: str) -> list[Any]:
        others = self.manager.get_plugins() - {plugin}
        return [item for items in self.manager.subset_hook_caller(hook, others)() for item in items]

    def entries(self, kind: str) -> dict[str, Entry]:
        """Every attack, defense, evaluator or dataset, by name."""
        table: dict[str, Entry] = {}
        for entry in sorted(self._entries[kind], key=lambda entry: entry.method.name):
            first = table.setdefault(entry.method.name, entry)
            if first.method is not entry.method:
                raise LabpoisonError(
                    f"Both {first} and {entry} claim the {kind} name '{entry.method.name}'. "
                    "Rename or uninstall one."
                )
        return table

    def resolve(self, kind: str, spec: object) -> Any:
        """Turn ``name:key=value,...`` or ``filter+defense`` into an instance, if it is none."""
        if isinstance(spec, KINDS[kind]):
            _check_class(type(spec), KINDS[kind])
            for method in spec.nested_methods():
                _check_attributes(method)
            return spec
        if not isinstance(spec, str):
            raise LabpoisonError(f"Give the {kind} as a name or an instance, not {spec!r}.")
        if kind == "defense" and len(halves := re.split(r"\+(?![\d.])", spec, maxsplit=1)) > 1:
            first, defense = (self.resolve(kind, half.strip()) for half in halves)
            return Filtered(first=first, defense=defense)
        name, _, settings = spec.partition(":")
        table = self.entries(kind)
        if name not in table:
            raise LabpoisonError(f"Unknown {kind} '{name}'. {suggest(name, table)}")
        return table[name].method.parse(settings)


def _defined_in(module: Any, base: type[Method]) -> list[Any]:
    return [
        value
        for _, value in inspect.getmembers(module, inspect.isclass)
        if issubclass(value, base) and value.__module__ == module.__name__ and "name" in vars(value)
    ]


def _check_class(method: Any, base: type[Method]) -> None:
    if not (isinstance(method, type) and issubclass(method, base)):
        raise LabpoisonError(f"{method!r} is not a subclass of {base.__name__}.")
    if not isinstance(getattr(method, "name", None), str):
        raise LabpoisonError(f"{method.__qualname__} needs a class attribute 'name'.")
    if inspect.isabstract(method):
        missing = ", ".join(sorted(getattr(method, "__abstractmethods__", ())))
        raise LabpoisonError(f"{method.__qualname__} does not define {missing}.")


def _check_attributes(method: Method) -> None:
    """What was assigned to an instance would be missing from its name in the results."""
    for key in sorted(vars(method).keys() - vars(replace(method)).keys()):
        if not isinstance(getattr(type(method), key, None), cached_property):
            raise LabpoisonError(
                f"'{key}' was assigned to this {method.name}, and is not one of its settings. "
                f"Declare it in the class, as in '{key}: int = 1', or pass a new instance."
            )


@cache
def registry() -> Registry:
    """Return the installed plugins."""
    found = Registry()
    for point in sorted(entry_points(group="labpoison"), key=lambda point: point.name):
        found.load(point)
    return found


def resolve(kind: str, spec: object) -> Any:
    """Return the ``attack``, ``defense``, ``evaluator`` or ``dataset`` that `spec` names."""
    return registry().resolve(kind, spec)


LOOKUPS[resolve] = lambda: [
    entry.method for kind in ("attack", "defense") for entry in registry().entries(kind).values()
]


def load_plugin(path: str | PathLike[str]) -> None:
    """Import a Python file and register its methods, with no packaging.

    Its folder joins ``sys.path``, so that workers can import it, and it can import its neighbours.
    """
    file = Path(path).absolute()
    if file.suffix != ".py" or not file.is_file():
        raise LabpoisonError(f"There is no Python file {path}.")
    if str(file.parent) not in sys.path:
        sys.path.append(str(file.parent))
    importlib.invalidate_caches()
    spec = None if "." in file.stem else importlib.util.find_spec(file.stem)
    if not spec or Path(spec.origin or "").resolve() != file.resolve():
        raise LabpoisonError(f"Rename {path}: '{file.stem}' is another module's name, or none.")
    try:
        with contained():
            registry().add(importlib.import_module(file.stem), file.stem)
        registry().folders.append(str(file.parent))
    except Exception as error:
        raise LabpoisonError(f"The plugin {path} failed to load. {describe(error)}") from error


def list_methods(kind: str) -> list[dict[str, Any]]:
    """Describe every registered ``attack``, ``defense``, ``evaluator`` or ``dataset``."""
    return [
        {
            "name": name,
            "plugin": entry.plugin,
            "summary": entry.method.summary(),
            "settings": entry.method.defaults(),
        }
        for name, entry in registry().entries(kind).items()
    ]


def list_plugins() -> list[dict[str, Any]]:
    """Describe every plugin that loaded."""
    return [
        {"name": name, "plugin": name, "summary": (inspect.getdoc(plugin) or "").partition("\n")[0]}
        for name, plugin in registry().manager.list_name_plugin()
    ]
