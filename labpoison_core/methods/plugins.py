"""Find the installed plugins, and the methods that they register."""

import importlib.util
import inspect
import logging
import sys
from dataclasses import dataclass
from functools import cache
from importlib.metadata import EntryPoint, entry_points
from os import PathLike
from pathlib import Path
from typing import Any

import pluggy

from labpoison_core.errors import LabpoisonError, describe, suggest
from labpoison_core.methods import hooks
from labpoison_core.methods.containment import contained

log = logging.getLogger("labpoison")

KINDS = {
    "attack": "Attack",
    "defense": "Defense",
    "evaluator": "Evaluator",
    "dataset": "DatasetSource",
}
"""The name of the base class of each kind of method."""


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
        """Register all that a module's hooks return or, if any of it is invalid, nothing.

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
                found = {kind: _defined_in(plugin, kind) for kind in KINDS}
                if not any(found.values()):
                    raise LabpoisonError("It has no hook, and defines no method with a 'name'.")
            for kind, methods in found.items():
                for method in methods:
                    check_class(method, kind)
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
        """Return every attack, defense, evaluator or dataset, by name."""
        table: dict[str, Entry] = {}
        for entry in sorted(self._entries[kind], key=lambda entry: entry.method.name):
            first = table.setdefault(entry.method.name, entry)
            if first.method is not entry.method:
                raise LabpoisonError(
                    f"Both {first} and {entry} claim the {kind} name '{entry.method.name}'. "
                    "Rename or uninstall one."
                )
        return table

    def find(self, kind: str, name: str) -> type[Any]:
        """Return the class that is registered under a name."""
        if name not in (table := self.entries(kind)):
            hint = suggest(name, table)
            if hint.startswith("Choose") and kind != "dataset":
                hint += " For a class of your own, set its name, and give its file as --plugin."
            raise LabpoisonError(f"Unknown {kind} '{name}'. {hint}")
        return table[name].method


def _is_kind(method: object, kind: str) -> bool:
    bases = method.__mro__ if isinstance(method, type) else ()
    return any(vars(base).get("kind") == kind and base.__name__ == KINDS[kind] for base in bases)


def _defined_in(module: Any, kind: str) -> list[Any]:
    return [
        value
        for _, value in inspect.getmembers(module, inspect.isclass)
        if _is_kind(value, kind) and value.__module__ == module.__name__ and "name" in vars(value)
    ]


def check_class(method: Any, kind: str) -> None:
    """Refuse a class that is not a complete method of this kind."""
    if not _is_kind(method, kind):
        raise LabpoisonError(f"{method!r} is not a subclass of {KINDS[kind]}.")
    if not isinstance(getattr(method, "name", None), str):
        raise LabpoisonError(f"{method.__qualname__} needs a class attribute 'name'.")
    if inspect.isabstract(method):
        missing = ", ".join(sorted(getattr(method, "__abstractmethods__", ())))
        raise LabpoisonError(f"{method.__qualname__} does not define {missing}.")


@cache
def registry() -> Registry:
    """Return the installed plugins."""
    found = Registry()
    for point in sorted(entry_points(group="labpoison"), key=lambda point: point.name):
        found.load(point)
    return found


def plugin_manager() -> pluggy.PluginManager:
    """Return pluggy's manager of the loaded plugins, so that a plugin can add hooks of its own."""
    return registry().manager


def load_plugin(path: str | PathLike[str]) -> None:
    """Import a Python file and register its methods, with no packaging.

    This is what ``--plugin`` does. The file's folder is added to ``sys.path``, so that workers can
    import the file, and the file can import its neighbours.

    Parameters
    ----------
    path
        A ``.py`` file whose name no other module has.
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
