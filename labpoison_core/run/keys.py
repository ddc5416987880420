"""Hash what a result depends on: data, settings and code."""

import hashlib
import json
import logging
import sys
import uuid
from dataclasses import fields, is_dataclass
from functools import cache
from pathlib import Path
from types import FunctionType
from typing import Any

from labpoison_core.errors import LabpoisonError

log = logging.getLogger("labpoison")


def digest(value: object) -> str:
    """Hash JSON-like values, arrays, dataclasses, classes and functions."""
    text = json.dumps(value, default=_describe, sort_keys=True)
    return hashlib.sha256(text.encode()).hexdigest()[:24]


def _describe(value: Any) -> object:
    import numpy as np

    if isinstance(value, np.ndarray):
        return [str(value.dtype), value.shape, hashlib.sha256(value.tobytes()).hexdigest()]
    if isinstance(value, type):
        return [_code_hash(base) for base in value.__mro__ if base.__module__ not in _STANDARD]
    if isinstance(value, FunctionType):
        return _code_hash(value)
    if is_dataclass(value):
        object.__getstate__(value)  # The first call marks the class, and so changes its pickle.
        return [type(value), {field.name: getattr(value, field.name) for field in fields(value)}]
    return _pickle_hash(value)


_STANDARD = ("builtins", "abc", "typing")


def _code_hash(code: Any) -> list[str]:
    """Identify a class or function by its name and by the source of its whole package.

    What cannot be imported by name, such as a class in a notebook, goes by its pickled code.
    """
    name = f"{code.__module__}.{code.__qualname__}"
    module = sys.modules.get(code.__module__)
    if code.__module__ == "__main__" or getattr(module, code.__qualname__, None) is not code:
        return [name, _pickle_hash(code)]
    return [name, _package_hash(code.__module__.partition(".")[0])]


def reread_code() -> None:
    """Have the next keys look at the source files again."""
    _package_hash.cache_clear()


_first_hashes: dict[str, str] = {}
_latest_hashes: dict[str, str] = {}


def source_hashes() -> dict[str, str]:
    """Return the hash of each package that keys were made from."""
    return dict(_latest_hashes)


def check_sources(expected: dict[str, str]) -> None:
    """In a worker, refuse to compute with other code than the keys stand for."""
    for name in expected.keys() & sys.modules.keys():
        if name not in _first_hashes:
            _first_hashes[name] = _source_hash(name)
        if _first_hashes[name] != expected[name]:
            raise LabpoisonError(
                f"Its copy of {name} differs from the study's. Give all the same code, and restart."
            )


@cache
def _package_hash(name: str) -> str:
    """After an edit, nothing says which code this process runs, so no result may be shared."""
    found = _latest_hashes[name] = _source_hash(name)
    if _first_hashes.setdefault(name, found) == found:
        return found
    log.warning("%s was edited: until Python restarts, none of its results is reused.", name)
    return uuid.uuid4().hex


def _source_hash(name: str) -> str:
    package = sys.modules[name]
    files = [
        file for folder in getattr(package, "__path__", ()) for file in Path(folder).rglob("*.py")
    ]
    # A lone module may import its neighbours.
    sources = sorted(files or Path(str(package.__file__)).parent.glob("*.py"))
    return hashlib.sha256(b"\0".join(source.read_bytes() for source in sources)).hexdigest()


def _pickle_hash(value: object) -> str:
    import cloudpickle

    return hashlib.sha256(cloudpickle.dumps(value)).hexdigest()
