"""Methods as plain, validated settings, written ``name:key=value,...``."""

import copyreg
import difflib
import inspect
import json
from collections.abc import Iterable, Sequence
from dataclasses import MISSING, dataclass, fields, replace
from functools import cache, partial
from typing import Annotated, Any, ClassVar, Self, TypeVar, cast, get_type_hints

import msgspec

from labpoison_core.errors import LabpoisonError

T = TypeVar("T")

Count = Annotated[int, msgspec.Meta(ge=1)]
Positive = Annotated[float, msgspec.Meta(gt=0, le=1e30)]
NonNegative = Annotated[float, msgspec.Meta(ge=0, le=1e30)]
Probability = Annotated[float, msgspec.Meta(ge=0, lt=1)]

# A class from a script or a notebook reaches the workers as a pickle, annotations and all.
copyreg.pickle(msgspec.Meta, lambda meta: (partial(msgspec.Meta, **dict(meta.__rich_repr__())), ()))


@dataclass(frozen=True)
class Choice:
    """A setting that is left to tuning; see `tuned`."""

    default: Any
    among: tuple[Any, ...]

    def __str__(self) -> str:
        return "|".join(map(str, self.among))


def tuned(default: T, *, among: Sequence[T]) -> T:
    """Declare a setting that tuning picks from `among`, and that is `default` without tuning.

    A user who gives the setting a plain value takes it out of the search.
    """
    return cast("T", Choice(default, tuple(among)))


@dataclass(frozen=True, kw_only=True)
class Settings:
    """A frozen dataclass whose values are converted to, and checked against, their annotations."""

    name: ClassVar[str]

    def __post_init__(self) -> None:
        for field in fields(self):
            value = getattr(self, field.name)
            if isinstance(value, Choice):
                among = tuple(self._convert(field.name, option) for option in value.among)
                value = Choice(self._convert(field.name, value.default), among)
            else:
                value = self._convert(field.name, value)
            object.__setattr__(self, field.name, value)

    def _convert(self, key: str, value: object) -> Any:
        if type(value).__module__ == "numpy":
            value = cast("Any", value).tolist()
        kind = _annotations(cast("type", type(self)))[key]
        if isinstance(kind, type) and issubclass(kind, Method):
            from labpoison_core.registry import resolve

            return value if isinstance(value, kind) else resolve(kind.kind, value)
        try:
            return msgspec.convert(value, kind, strict=False)
        except msgspec.ValidationError as error:
            raise LabpoisonError(f"Bad {key}={value} for {self.name}: {error}.") from None

    @property
    def settings(self) -> dict[str, Any]:
        """Every setting, as it reads back from JSON."""
        values = {field.name: getattr(self, field.name) for field in fields(self)}
        for key, value in values.items():
            if isinstance(value, Method):
                values[key] = {"name": value.name, **value.settings}
        return json.loads(json.dumps(msgspec.to_builtins(values, enc_hook=repr)))


@dataclass(frozen=True, kw_only=True)
class Method(Settings):
    """Anything registered by name. The first line of its docstring describes it in listings.

    A setting that is annotated as an attack or a defence takes an instance or a registered name.
    """

    kind: ClassVar[str]

    def __str__(self) -> str:
        return self.label

    @classmethod
    def summary(cls) -> str:
        return (inspect.getdoc(cls) or "").partition("\n")[0]

    @classmethod
    def defaults(cls) -> dict[str, str]:
        """The default of each setting, as it would be written after the name."""
        return {f.name: str(f.default) for f in fields(cls) if f.default is not MISSING}

    @classmethod
    def parse(cls, text: str) -> Self:
        """Build from ``key=value,...``; ``key=a|b`` is a choice for tuning.

        The only setting without a default may come first without its key.
        """
        known = {field.name: field for field in fields(cls)}
        values: dict[str, Any] = {}
        required = [key for key, f in known.items() if f.default is f.default_factory is MISSING]
        if len(required) == 1 and text and "=" not in text.partition(",")[0]:
            text = f"{required[0]}={text}"
        for item in filter(None, text.split(",")):
            key, equals, value = (part.strip() for part in item.partition("="))
            key = key.replace("-", "_")
            if key not in known:
                raise LabpoisonError(f"{cls.name} has no setting '{key}'. {suggest(key, known)}")
            if not equals or key in values:
                raise LabpoisonError(f"Give '{key}' one value, as in {cls.name}:{key}=VALUE.")
            options = value.split("|")
            is_choice = len(options) > 1 and isinstance(known[key].default, Choice)
            values[key] = tuned(options[0], among=options) if is_choice else value
        for key in required:
            if key not in values:
                raise LabpoisonError(f"{cls.name} needs a setting: {cls.name}:{key}=VALUE.")
        return cls(**values)

    @property
    def label(self) -> str:
        """The name, followed by the settings that differ from their defaults."""
        changed = [
            f"{field.name}={getattr(self, field.name)}"
            for field in fields(self)
            if getattr(self, field.name) != field.default
        ]
        return f"{self.name}:{','.join(changed)}" if changed else self.name

    @property
    def search_space(self) -> dict[str, tuple[Any, ...]]:
        """The options of each setting that is left to tuning."""
        return {key: value.among for key, value in vars(self).items() if isinstance(value, Choice)}

    def untuned(self) -> Self:
        """Return a copy in which every setting left to tuning has its default."""
        return replace(self, **{key: getattr(self, key).default for key in self.search_space})


def suggest(typo: str, names: Iterable[str]) -> str:
    """Name the nearest of `names`, or all of them if none is near."""
    names = sorted(names)
    likeness = {name: difflib.SequenceMatcher(None, typo.lower(), name).ratio() for name in names}
    needed = max([0.6, *likeness.values()])
    if near := [f"'{name}'" for name in names if likeness[name] >= needed]:
        return f"Did you mean {' or '.join(near)}?"
    return f"Choose from: {', '.join(names)}." if names else "There is none to choose from."


@cache
def _annotations(cls: type) -> dict[str, Any]:
    return get_type_hints(cls, include_extras=True)
