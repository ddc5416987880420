"""Hash what a result depends on: data, settings and code."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

from labpoison_core.errors import LabpoisonError
from labpoison_core.hashing.code import code_used_by, name_of
from labpoison_core.hashing.modules import forget_files, origin, short_hash
from labpoison_core.hashing.values import describe_array, hash_value


@dataclass(frozen=True)
class Version:
    """A hash of a value with all the code that it uses, and each part of that code by name."""

    hash: str
    parts: dict[str, str]

    @property
    def users_parts(self) -> dict[str, str]:
        """The parts that are neither labpoison's nor a library's."""
        code = (name for name in self.parts if not name.startswith("library "))
        return {name: self.parts[name] for name in code if origin(name) != "labpoison"}


_versions: dict[int, tuple[object, Version]] = {}  # Holds each value, so that no id is reused.
_side_effects: dict[tuple[str, str], str] = {}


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
                name: _side_effects.get((name, found), found)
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


@contextmanager
def ignoring_side_effects(value: object) -> Iterator[None]:
    """What the code of `value` stores in its own globals meanwhile, a cache say, is no edit."""
    before = version_of(value).users_parts
    try:
        yield
    finally:
        if before:
            reread_code(files=False)
            for name, after in version_of(value).users_parts.items():
                if before.get(name, after) != after:
                    _side_effects[name, after] = before[name]
            reread_code(files=False)
