"""The values of settings: checked types, search spaces, comparison and text."""

import copyreg
import sys
from collections.abc import Callable, Sequence
from dataclasses import MISSING, Field, dataclass
from functools import partial
from inspect import isfunction
from typing import Annotated, Any, cast

import msgspec

from labpoison_core.errors import LabpoisonError
from labpoison_core.hashing.keys import version_of
from labpoison_core.methods.syntax import wrapped

Count = Annotated[int, msgspec.Meta(ge=1)]
"""The annotation of a setting that is a whole number of at least 1."""

Positive = Annotated[float, msgspec.Meta(gt=0, le=1e30)]
"""The annotation of a setting that is a finite number above 0."""

NonNegative = Annotated[float, msgspec.Meta(ge=0, le=1e30)]
"""The annotation of a setting that is a finite number of at least 0."""

Probability = Annotated[float, msgspec.Meta(ge=0, lt=1)]
"""The annotation of a setting that is at least 0 and below 1."""

# A class from a script or a notebook reaches the workers as a pickle, with its fields.
copyreg.pickle(msgspec.Meta, lambda meta: (partial(msgspec.Meta, **dict(meta.__rich_repr__())), ()))
if sys.version_info < (3, 15):
    copyreg.pickle(type(MISSING), lambda missing: "MISSING")


@dataclass(frozen=True)
class Choice:
    """A setting that is left to tuning, as `tuned` returns it.

    Attributes
    ----------
    default
        The value without tuning.
    among
        The values that tuning tries.
    """

    default: Any
    among: tuple[Any, ...]

    def __str__(self) -> str:
        return "|".join(map(spell, self.among))


def tuned[T](default: T, *, among: Sequence[T]) -> T:
    """Declare a setting that tuning chooses. Inside ``fit`` it holds one plain value.

    A user who gives the setting a plain value takes it out of the search.

    Parameters
    ----------
    default
        The value where there is no tuning, such as in the inner loop of an adaptive attack.
    among
        The values to try.

    Examples
    --------
    >>> from labpoison_core import GCN
    >>> GCN(hidden=tuned(64, among=(16, 64))).search_space["hidden"]
    (16, 64)
    """
    if not len(among):
        raise LabpoisonError("tuned() needs at least one value in among.")
    return cast("T", Choice(default, tuple(among)))


def default_of(setting: Field[Any]) -> Any:
    """Return a setting's default, or ``dataclasses.MISSING``."""
    return setting.default if setting.default_factory is MISSING else setting.default_factory()


def is_same(first: Any, second: Any) -> bool:
    """Compare two values. Arrays, tables and models are compared by their content."""
    if type(first) in (list, tuple) and type(second) is type(first):
        return len(first) == len(second) and all(map(is_same, first, second, strict=True))
    if first is second or not (_holds_data(first) or _holds_data(second)):
        return first is second or bool(first == second)
    return type(first) is type(second) and version_of(first).hash == version_of(second).hash


def _holds_data(value: Any) -> bool:
    """Whether neither ``==`` nor ``str`` can be relied on to tell it from another value."""
    if type(value) is dict:
        return any(map(_holds_data, value.values()))
    is_model = not isinstance(value, type) and hasattr(value, "state_dict") and value.state_dict()
    return bool(is_model) or isinstance(getattr(value, "shape", None), tuple)


def map_items(function: Callable[[Any], Any], value: Any) -> Any:
    """Apply `function` to a value or, in order, to all that its lists, tuples and dicts hold."""
    if type(value) in (list, tuple):
        return type(value)(map_items(function, item) for item in value)
    if type(value) is dict:
        return {key: map_items(function, item) for key, item in value.items()}
    return function(value)


def spell(value: Any) -> str:
    """Write a value as it would follow ``key=``, in the same way in every process.

    A value that has no such text, such as a lambda or a large array, is named by its hash.
    """
    if type(value) in (list, tuple):
        return f"({', '.join(map(spell, value))}{',' if len(value) == 1 else ''})"
    if "<" not in getattr(value, "__qualname__", "<"):
        return str(value.__name__)
    text = str(value)
    is_unclear = _holds_data(value) or any(mark in text for mark in (" at 0x", "\n", "..."))
    if isinstance(value, str | Choice) or not is_unclear:
        return text if isinstance(value, Choice) else wrapped(text)
    name = value.__name__ if isfunction(value) else type(value).__name__
    return f"{name}#{version_of(value).hash[:6]}"
