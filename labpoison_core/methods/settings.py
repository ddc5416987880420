"""Settings: frozen dataclasses that need no decorator, and that check their values."""

import copy
import json
from annotationlib import Format, get_annotations
from collections.abc import Sequence
from dataclasses import (
    KW_ONLY,
    MISSING,
    Field,
    FrozenInstanceError,
    dataclass,
    field,
    fields,
    is_dataclass,
    replace,
)
from functools import cache
from types import MemberDescriptorType, NoneType, UnionType
from typing import (
    Any,
    ClassVar,
    Literal,
    TypeAliasType,
    dataclass_transform,
    get_args,
    get_origin,
    get_type_hints,
)

import msgspec

from labpoison_core.errors import LabpoisonError
from labpoison_core.methods.syntax import items_of
from labpoison_core.methods.values import Choice, default_of, is_same, map_items, spell

_RESERVED = ("label", "settings", "search_space", "parts")


class _Inherited:
    """The annotation of a setting that a subclass gave a new default and no type."""


def option(*, default: Any, help: str, kw_only: bool = True, raw: bool = False, **cli: Any) -> Any:
    """Declare a setting that is also an option of commands and a key of study files.

    A `raw` value is not converted to its annotation. `cli` holds arguments of ``click.option``.
    """
    return field(default=default, kw_only=kw_only, metadata={"help": help, "raw": raw, "cli": cli})


@dataclass_transform(kw_only_default=True, frozen_default=True, field_specifiers=(field, option))
class Settings:
    """Every subclass is a frozen dataclass, whose values are converted to their annotations.

    A subclass declares a setting as ``hops: int = 2``, and changes an inherited default as
    ``hops = 3``. A ``@dataclass(frozen=True)`` decorator is allowed and not needed.

    Examples
    --------
    >>> class Mine(Settings):
    ...     hops: int = 2
    >>> Mine(hops="3")
    Mine(hops=3)
    """

    name: ClassVar[str]
    __dataclass_fields__: ClassVar[dict[str, Field[Any]]]

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        _refuse_constructors(cls)
        if "__dataclass_fields__" not in vars(cls):  # `slots=True` defines a class a second time.
            _annotate_assignments(cls)
            _make_dataclass(cls)

    def __init__(self, *positional: Any, **given: Any) -> None:
        settings = {each.name: each for each in fields(self) if each.init}
        in_order = [key for key, each in settings.items() if not each.kw_only]
        kind = type(self).__name__
        if len(positional) > len(in_order) or given.keys() & in_order[: len(positional)]:
            raise TypeError(f"Give each setting of {kind} once and by name, as {kind}(key=value).")
        given = self._complete(given | dict(zip(in_order, positional, strict=False)))
        if unknown := given.keys() - settings.keys():
            raise TypeError(
                f"{kind} has no setting '{min(unknown)}'. To declare it, give it a type in the "
                f"class, as in '{min(unknown)}: int = 1'."
            )
        for each in fields(self):
            if (value := given.get(each.name, self._default(each))) is not MISSING:
                value = value if each.metadata.get("raw") else self._converted(each.name, value)
                object.__setattr__(self, each.name, value)
            elif each.init:
                raise TypeError(f"{kind} needs the setting '{each.name}'.")
        choices = {key: x for key in settings if isinstance(x := getattr(self, key), Choice)}
        if choices:  # Checks need plain values. Each trial is checked again with its own.
            replace(self, **{key: choice.default for key, choice in choices.items()})
        else:
            self.__post_init__()

    def _default(self, setting: Field[Any]) -> Any:
        """Prefer the class attribute, which may have been assigned since the class was defined."""
        value = getattr(type(self), setting.name, MISSING)
        is_plain = setting.default is not MISSING and not isinstance(
            value, Field | MemberDescriptorType
        )
        return value if is_plain and value is not MISSING else default_of(setting)

    def __post_init__(self) -> None:
        """Override it to check that the settings are consistent. It sees plain values."""

    def _complete(self, given: dict[str, Any]) -> dict[str, Any]:
        """Return the values to use, given the arguments of the constructor."""
        return given

    @classmethod
    def _from_setting(cls, value: object) -> Any:
        """Convert the value of another class's setting that is annotated as this class."""
        if not isinstance(value, cls):
            raise msgspec.ValidationError(f"Expected a {cls.__name__}")
        return value

    def __setattr__(self, key: str, value: object) -> None:
        if any(each.name == key for each in fields(self)):
            raise FrozenInstanceError(f"'{key}' is a setting: change it with dataclasses.replace.")
        object.__setattr__(self, key, value)

    def __eq__(self, other: object) -> bool:
        pairs = ((getattr(self, f.name), getattr(other, f.name)) for f in fields(self))
        return type(self) is type(other) and all(is_same(*pair) for pair in pairs)

    def __hash__(self) -> int:
        return hash(type(self))

    def __repr__(self) -> str:
        values = (f"{each.name}={getattr(self, each.name)!r}" for each in fields(self) if each.repr)
        return f"{type(self).__qualname__}({', '.join(values)})"

    @property
    def settings(self) -> dict[str, Any]:
        """Every setting by name, as JSON values."""

        def named(value: Any) -> Any:
            is_nested = isinstance(value, Settings)
            return {"name": getattr(value, "name", None), **value.settings} if is_nested else value

        def as_json(value: Any) -> Any:
            try:
                return json.loads(json.dumps(msgspec.to_builtins(value, enc_hook=spell)))
            except TypeError:  # Such as a dict whose keys are tuples.
                return spell(value)

        return {f.name: as_json(map_items(named, getattr(self, f.name))) for f in fields(self)}

    def _converted(self, key: str, value: Any) -> Any:
        if isinstance(value, Choice):
            among = tuple(self._converted(key, option) for option in value.among)
            return Choice(self._converted(key, value.default), among)
        try:
            return _convert(value, annotation_of(type(self), key))
        except msgspec.ValidationError as error:
            owner = f" for {self.name}" if hasattr(self, "name") else ""
            raise LabpoisonError(f"Bad {key}={value}{owner}: {error}.") from None


def _annotations(cls: type) -> dict[str, Any]:
    """Return the class's own annotations, even if one names something that is not defined yet."""
    return get_annotations(cls, format=Format.FORWARDREF)


def _refuse_constructors(cls: type) -> None:
    """What a constructor stores would be missing from rows, keys and the search space."""
    for base in cls.__mro__[:-1]:
        is_generated = base is not cls and (
            "__dataclass_fields__" in vars(base) or getattr(base, "_is_protocol", False)
        )
        if vars(base).get("__init__", Settings.__init__) is not Settings.__init__ and (
            not is_generated
        ):
            raise LabpoisonError(
                f"{base.__name__} defines __init__, which would hide the settings of "
                f"{cls.__name__}. Declare each in the class instead, as in 'hops: int = 2'."
            )


def _annotate_assignments(cls: type) -> None:
    """Make a setting of each new default, `tuned` value and method that has no annotation."""
    annotations = dict(_annotations(cls))
    parents = [base for base in cls.__mro__[:0:-1] if is_dataclass(base)]
    inherited = {each.name: each for base in parents for each in fields(base)}
    declared = {key for base in parents for key in base.__dataclass_fields__}  # ClassVars too.
    if not any("KW_ONLY" in str(annotation) for annotation in annotations.values()):
        annotations["_"] = KW_ONLY  # What follows takes no position under a decorator.
    attributes = {key: x for base in cls.__mro__[::-1] for key, x in vars(base).items()}
    for key, value in attributes.items():
        owner = next(base for base in cls.__mro__ if key in vars(base))
        if key in annotations or isinstance(value, Field | MemberDescriptorType):
            continue
        if key in inherited and value is not inherited[key].default:
            if isinstance(value, property):
                raise LabpoisonError(
                    f"'{key}' is a setting, so {cls.__name__} cannot make it a property. "
                    f"Assign its default, as in '{key} = ...'."
                )
            if inherited[key].default_factory is MISSING or owner is cls:
                annotations[key] = _Inherited
        elif key not in declared and isinstance(value, Choice | Settings):
            annotations[key] = _type_of(value)
    cls.__annotations__ = annotations


def _type_of(value: Any) -> Any:
    kinds = set(map(type, [value.default, *value.among] if isinstance(value, Choice) else [value]))
    if all(issubclass(kind, Settings) for kind in kinds):
        return next(base for base in kinds.pop().__mro__ if "kind" in vars(base))
    return float if kinds == {int, float} else kinds.pop() if len(kinds) == 1 else Any


def _make_dataclass(cls: Any) -> None:
    """Collect the fields, and leave the class so that a decorator can collect them again."""
    declared = {key: copy.copy(x) for key, x in vars(cls).items() if isinstance(x, Field)}
    docstring, cls.__doc__ = cls.__doc__, "Not to be generated."
    dataclass(cls, frozen=True, kw_only=True, init=False, repr=False, eq=False, match_args=False)
    del cls.__setattr__, cls.__delattr__
    cls.__doc__ = docstring
    for key, value in declared.items():
        setattr(cls, key, value)
    for key in ("__init__", "__eq__", "__hash__", "__repr__"):  # Not a decorated parent's.
        if key not in vars(cls):
            setattr(cls, key, vars(Settings)[key])
    for key, annotation in _annotations(cls).items():
        if key in _RESERVED or "InitVar" in str(annotation):
            problem = "is a name that labpoison uses" if key in _RESERVED else "is an InitVar"
            raise LabpoisonError(f"'{key}' {problem}, and cannot be a setting of {cls.__name__}.")


def annotation_of(cls: type, key: str) -> Any:
    """Return the annotation of a setting."""
    for base in cls.__mro__:
        if _annotations(base).get(key, _Inherited) is not _Inherited:
            try:
                return _type_hints(base)[key]
            except NameError as error:
                raise LabpoisonError(
                    f"Cannot read the annotations of {base.__name__}: {error}. Import it at the "
                    "top of the module."
                ) from None
    return Any


@cache
def _type_hints(cls: type) -> dict[str, Any]:
    return get_type_hints(cls, include_extras=True)


def _convert(value: Any, annotation: Any) -> Any:
    if isinstance(annotation, TypeAliasType):
        return _convert(value, annotation.__value__)
    is_union = isinstance(annotation, UnionType)
    options = get_args(annotation) if is_union else (annotation,)
    if NoneType in options and (value is None or (isinstance(value, str) and value == "None")):
        return None
    for kind in options:
        if get_origin(kind) is Literal and isinstance(value, str) and value in get_args(kind):
            return value
        origin = get_origin(kind) or kind
        if origin in (tuple, list, Sequence) and str not in options:
            value = items_of(value) if isinstance(value, str) else value
            if (item := [*get_args(kind), None][0]) and _is_settings(get_origin(item) or item):
                items = value if isinstance(value, list | tuple) else [value]
                return (list if origin is list else tuple)(_convert(x, item) for x in items)
        elif _is_settings(origin) and isinstance(value, str | Settings):
            return origin._from_setting(value)
    is_array = "numpy" in f"{getattr(annotation, '__module__', '')} {annotation}"
    if type(value).__module__ == "numpy" and hasattr(value, "tolist") and not is_array:
        value = value.tolist()
    try:
        return msgspec.convert(value, annotation, strict=False)
    except TypeError:  # msgspec cannot check this type, such as a union with a callable.
        return value


def _is_settings(kind: object) -> bool:
    return isinstance(kind, type) and issubclass(kind, Settings)
