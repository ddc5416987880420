"""Hash what a result depends on: data, settings and code."""

import json
import logging
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

from labpoison_core.errors import LabpoisonError
from labpoison_core.hashing.code import WEIGHTS, code_used_by, name_of
from labpoison_core.hashing.modules import forget_files, origin, short_hash
from labpoison_core.hashing.values import describe_array, hash_value

log = logging.getLogger("labpoison")


@dataclass(frozen=True)
class Version:
    """A hash of a value with all the code that it uses, and each part of that code by name."""

    hash: str
    parts: dict[str, str]

    @property
    def users_parts(self) -> dict[str, str]:
        """The parts that are neither labpoison's nor a library's."""
        code = (name for name in self.parts if not name.startswith(("library ", "<")))
        return {name: self.parts[name] for name in code if origin(name) != "labpoison"}


_versions: dict[int, tuple[object, Version]] = {}  # Holds each value, so that no id is reused.
_side_effects: dict[tuple[str, str], tuple[str, set[str]]] = {}  # The hash before, and by whom.


def digest(value: object) -> str:
    """Return a hash of `value` in 24 hexadecimal digits, the same in every process.

    The value may hold JSON values, arrays and any other object, whose code is hashed too.

    Examples
    --------
    >>> digest([1, "a"]) == digest((1, "a")) != digest([2, "a"])
    True
    """
    return short_hash(json.dumps(value, default=_describe, sort_keys=True))


def _describe(value: Any) -> object:
    import numpy as np

    is_array = isinstance(value, np.ndarray) and not value.dtype.hasobject
    return describe_array(value) if is_array else version_of(value).hash


def version_of(value: object) -> Version:
    """Return the version of a value. Classes and functions are read once; see `reread_code`."""
    parts: dict[str, str] = {}

    def refer(code: Any) -> list[str]:
        if id(code) not in _versions:
            used = {
                name: without_side_effects(name, found, by=name_of(code))
                for name, found in code_used_by(code).items()
            }
            _versions[id(code)] = code, Version(digest(used), used)
        version = _versions[id(code)][1]
        parts.update(version.parts)
        return [name_of(code), version.hash]

    try:
        return Version(hash_value(value, refer), parts)
    except RecursionError:
        raise LabpoisonError(
            f"A {type(value).__name__} uses a value that is nested too deeply to be hashed. Build "
            "that value inside the method."
        ) from None


def reread_code(*, files: bool = True) -> None:
    """Have the next hashes look at the live code again, and at the `files`."""
    _versions.clear()
    if files:
        forget_files()


def without_side_effects(name: str, found: str, by: str | None = None) -> str:
    """Return the hash that a part had before jobs changed it, or before those of the code `by`."""
    before, authors = _side_effects.get((name, found), (found, set()))
    return before if by is None or by in authors else found


@contextmanager
def watching_side_effects(value: object) -> Iterator[None]:
    """Notice what the code of `value` stores in its own globals and classes.

    That may be a harmless cache, so it gets a warning, and does not count as an edit of that code.
    Weights that are trained there would carry labels from one fit to the next, and are an error.
    """
    before, changed = version_of(value).users_parts, {}
    try:
        yield
    finally:
        if before:
            reread_code(files=False)
            after = version_of(value).users_parts
            changed = {name: x for name, x in after.items() if before.get(name, x) != x}
            authors = {name_of(code) for code, _ in _versions.values()}
            reread_code(files=False)
        for name, found in changed.items():
            if not (name.endswith(WEIGHTS) or any(name == known for known, _ in _side_effects)):
                log.warning(
                    "A job changed %s, which later fits will see. Unless it is a cache or a log, "
                    "results depend on their order. Keep a fit's state on self.",
                    name,
                )
            _side_effects[name, found] = before[name], authors
    if trained := [name for name in changed if name.endswith(WEIGHTS)]:
        raise LabpoisonError(
            f"The method trained {trained[0]}, which all fits share. Train a copy.deepcopy of it."
        )
