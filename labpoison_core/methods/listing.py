"""Describe the installed methods and plugins."""

import inspect
import re
from dataclasses import MISSING, fields
from typing import Annotated, Any, Literal, get_args, get_origin

from labpoison_core.methods.plugins import Entry, registry
from labpoison_core.methods.settings import annotation_of
from labpoison_core.methods.values import Choice, default_of, spell

_BOUNDS = {"ge": ">=", "gt": ">", "le": "<=", "lt": "<"}


def list_methods(kind: str, name: str | None = None) -> list[dict[str, Any]]:
    """Describe the registered methods of one kind, as ``list-attacks --json`` prints them.

    Parameters
    ----------
    kind
        ``"attack"``, ``"defense"``, ``"evaluator"`` or ``"dataset"``.
    name
        Describe only this method.

    Returns
    -------
    list of dict
        For each method its ``name``, ``plugin``, ``task`` and ``summary``; its ``settings`` with
        their defaults; and under ``details`` each setting's ``type``, ``default``, the values that
        are ``tuned`` over, and a ``description``.

    Examples
    --------
    >>> list_methods("defense", "gcn")[0]["settings"]["dropout"]
    '0.3|0.5|0.7'
    """
    entries = registry().entries(kind)
    names = entries if name is None else [registry().find(kind, name).name]
    return [_describe(entries[each]) for each in names]


def list_plugins() -> list[dict[str, Any]]:
    """Return the ``name``, ``plugin`` and ``summary`` of every plugin that loaded."""
    return [
        {"name": name, "plugin": name, "summary": (inspect.getdoc(plugin) or "").partition("\n")[0]}
        for name, plugin in registry().manager.list_name_plugin()
    ]


def _describe(entry: Entry) -> dict[str, Any]:
    method, descriptions = entry.method, _descriptions(entry.method)
    defaults = {field.name: default_of(field) for field in fields(method) if field.init}
    return {
        "name": method.name,
        "plugin": entry.plugin,
        "task": method.task,
        "summary": method.summary(),
        "settings": {key: spell(x) for key, x in defaults.items() if x is not MISSING},
        "details": {
            key: {
                "type": _type_name(annotation_of(method, key)),
                "default": None
                if x is MISSING
                else spell(x.default if isinstance(x, Choice) else x),
                "tuned": list(map(spell, x.among)) if isinstance(x, Choice) else [],
                "description": descriptions.get(key, ""),
            }
            for key, x in defaults.items()
        },
    }


def _descriptions(method: type) -> dict[str, str]:
    """Read the NumPy-style entries in the docstrings of a class and its bases."""
    found: dict[str, str] = {}
    for base in reversed(method.__mro__):
        text = inspect.cleandoc(vars(base).get("__doc__") or "")
        for names, lines in re.findall(r"^(\w+(?:, \w+)*)(?: :.*)?\n((?: +.+\n?)+)", text, re.M):
            found |= dict.fromkeys(names.split(", "), " ".join(lines.replace("`", "").split()))
    return found


def _type_name(annotation: Any) -> str:
    origin, arguments = get_origin(annotation), get_args(annotation)
    if origin is Literal:
        return " | ".join(map(str, arguments))
    if origin is Annotated:
        bounds = {sign: getattr(arguments[1], key, None) for key, sign in _BOUNDS.items()}
        limits = [f"{sign} {x:g}" for sign, x in bounds.items() if x is not None and x < 1e30]
        return f"{_type_name(arguments[0])} {', '.join(limits)}".strip()
    if "Union" in str(origin):
        return " | ".join(map(_type_name, arguments))
    return "None" if annotation is type(None) else getattr(annotation, "__name__", str(annotation))
