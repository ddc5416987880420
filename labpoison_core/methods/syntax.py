"""The text form of a method: ``name:key=value,key=a|b``, and ``filter+defense``.

Parentheses enclose a value that has separators of its own, so methods nest to any depth:
``outer:base=(first+inner:hidden=32,heads=4),rounds=2``.
"""

import re
from dataclasses import dataclass
from itertools import accumulate

from labpoison_core.errors import LabpoisonError

_PLUS = r"\+(?=\s*[^\W\d])"  # Before a name: not a number's sign, or the end of a value.


@dataclass(frozen=True)
class Spec:
    """A method's name, and the alternatives given for each setting as text.

    A value that was written first without a key has the key "".
    """

    name: str
    values: dict[str, list[str]]


def parse(text: str) -> list[Spec]:
    """Return the method that `text` names, after any filters in front of it."""
    return [_parse_one(part) for part in _split(unwrapped(text), _PLUS)]


def _parse_one(text: str) -> Spec:
    name, _, settings = text.partition(":")
    values: dict[str, list[str]] = {}
    for item in filter(None, _split(settings, ",")):
        key, value = item.split("=", 1) if re.match(r"[\w\s-]+=", item) else ("", item)
        key = key.strip().replace("-", "_")
        if values and not key:
            raise LabpoisonError(
                f"'{value}' in '{text}' needs a key, as in key=value. To tune over several values, "
                "write key=a|b."
            )
        if key in values:
            raise LabpoisonError(f"Give '{key}' one value, as in {name}:{key}=VALUE.")
        values[key] = _split(value, r"\|")
    return Spec(name.strip(), values)


def items_of(text: str) -> list[str]:
    """Return the items of a sequence, written ``(a,b)`` or as a single ``a``."""
    return [item for item in _split(unwrapped(text), ",") if item]


def wrapped(text: str) -> str:
    """Put parentheses around `text` if it would otherwise not be read as one value."""
    return f"({text})" if _split(text, rf"[,|]|{_PLUS}", strict=False)[1:] else text


def unwrapped(text: str) -> str:
    """Remove the parentheses that enclose all of `text`."""
    text = text.strip()
    depths = _depths(text)
    return text[1:-1].strip() if text[:1] + text[-1:] == "()" and all(depths[:-1]) else text


def _split(text: str, separator: str, *, strict: bool = True) -> list[str]:
    """Split at the separators that are outside all parentheses."""
    depths = _depths(text)
    if strict and depths and (depths[-1] or min(depths) < 0):
        raise LabpoisonError(f"The parentheses in '{text}' do not match.")
    cuts = [found.start() for found in re.finditer(separator, text) if not depths[found.start()]]
    ends = zip([-1, *cuts], [*cuts, len(text)], strict=True)
    return [text[start + 1 : stop].strip() for start, stop in ends]


def _depths(text: str) -> list[int]:
    return list(accumulate((char == "(") - (char == ")") for char in text))
