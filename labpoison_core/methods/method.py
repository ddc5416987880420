"""Methods: settings with a name, and how a name becomes an instance."""

import inspect
import itertools
from collections.abc import Callable, Iterator
from dataclasses import MISSING, fields, replace
from functools import cached_property, partial
from typing import Any, ClassVar, Self

from labpoison_core.errors import LabpoisonError, suggest
from labpoison_core.hashing.code import LOOKUPS
from labpoison_core.methods.plugins import check_class, registry
from labpoison_core.methods.settings import Settings, annotation_of
from labpoison_core.methods.syntax import parse, unwrapped
from labpoison_core.methods.values import Choice, default_of, is_same, map_items, spell, tuned

Choose = Callable[[str, Choice], Any]


class Method(Settings):
    """The base of attacks, defences, evaluators and named datasets.

    The first line of a subclass's docstring describes it in listings, and the section
    "Attributes" describes its settings. A setting that is annotated as an attack or a defence
    takes an instance or a registered name.

    Attributes
    ----------
    name : str
        What users call it. Every method that can be used sets it.
    """

    kind: ClassVar[str]

    def __str__(self) -> str:
        return self.label

    @classmethod
    def summary(cls) -> str:
        """Return the first line of its docstring, or of that of a method that it extends."""
        named = (base for base in cls.__mro__ if base is cls or "name" in vars(base))
        text = next((base.__doc__ for base in named if base.__doc__), "")
        return inspect.cleandoc(text).partition("\n")[0]

    @property
    def label(self) -> str:
        """The name and the settings that differ from their defaults, as `resolve` reads them."""
        changed = [
            f"{field.name}={spell(getattr(self, field.name))}"
            for field in fields(self)
            if field.init and not is_same(getattr(self, field.name), default_of(field))
        ]
        return f"{self.name}:{','.join(changed)}" if changed else self.name

    @property
    def search_space(self) -> dict[str, tuple[Any, ...]]:
        """The options of each setting that is left to tuning, such as ``base.dropout``."""
        space: dict[str, tuple[Any, ...]] = {}

        def note(path: str, choice: Choice) -> Any:
            space[path] = choice.among
            return choice.default

        self.with_choices(note)
        return space

    def untuned(self) -> Self:
        """Return a copy in which every setting left to tuning, at any depth, has its default."""
        return self.with_choices(lambda path, choice: choice.default)

    def with_choices(self, choose: Choose, prefix: str = "") -> Self:
        """Return a copy with a plain value for each setting that is left to tuning.

        Parameters
        ----------
        choose
            Called with each such setting's path and `Choice`; returns its value.
        prefix
            What to put before the paths.
        """
        changes = {}
        for field in fields(self):
            value = getattr(self, field.name)
            is_several, path = type(value) in (list, tuple, dict), prefix + field.name
            paths = (f"{path}[{i}]" if is_several else path for i in itertools.count())
            own = choose if field.metadata.get("tuned", True) else None
            if field.init and any(isinstance(x, Choice | Method) for x in _items(value)):
                changes[field.name] = map_items(partial(_chosen, own, paths), value)
        return replace(self, **changes) if changes else self

    def nested_methods(self) -> Iterator[Method]:
        """Yield this method and all those among its settings, at any depth."""
        yield self
        for value in _items([getattr(self, field.name) for field in fields(self)]):
            options = (value.default, *value.among) if isinstance(value, Choice) else [value]
            for option in options:
                if isinstance(option, Method):
                    yield from option.nested_methods()

    @property
    def _can_be_tuned(self) -> bool:
        return True

    def _followed_by(self, method: Any) -> Method:
        """Return the method that ``self+method`` stands for."""
        raise LabpoisonError(f"'{self.label}' is not a filter, so no '+' can follow it.")

    @classmethod
    def _from_setting(cls, value: object) -> Any:
        return super()._from_setting(resolve(cls.kind, value) if isinstance(value, str) else value)


def resolve(kind: str, spec: object) -> Any:
    """Return an instance of a registered method.

    Parameters
    ----------
    kind
        ``"attack"``, ``"defense"``, ``"evaluator"`` or ``"dataset"``.
    spec
        Text of the form ``name:key=value,...``, or an instance, which is checked and returned.
        ``key=a|b`` gives the values for tuning to try, and ``first+second`` puts a filter in
        front of a defence. Put parentheses around a value that contains ``,``, ``|`` or ``+``.

    Examples
    --------
    >>> resolve("defense", "gcn:hidden=32").hidden
    32
    """
    if isinstance(spec, Method):
        check_class(type(spec), kind)
        for method in spec.nested_methods():
            _check_attributes(method)
        return spec
    if not isinstance(spec, str):
        raise LabpoisonError(f"Give the {kind} as a name or an instance, not {spec!r}.")
    *filters, method = (_build(registry().find(kind, x.name), x.values) for x in parse(spec))
    for first in reversed(filters):
        method = first._followed_by(method)
    return method


LOOKUPS[resolve] = lambda: [
    entry.method for kind in ("attack", "defense") for entry in registry().entries(kind).values()
]


def _build(cls: type[Method], written: dict[str, list[str]]) -> Method:
    """The only setting without a default may be written first, without its key."""
    known = {field.name: field for field in fields(cls) if field.init}
    required = [key for key, field in known.items() if default_of(field) is MISSING]
    values: dict[str, Any] = {}
    for key, options in written.items():
        if not key and len(required) != 1 and options[0] in known:
            raise LabpoisonError(
                f"Give '{options[0]}' one value, as in {cls.name}:{options[0]}=VALUE."
            )
        key = key or (required[0] if len(required) == 1 else options[0])
        if key not in known:
            raise LabpoisonError(f"{cls.name} has no setting '{key}'. {suggest(key, known)}")
        if annotation_of(cls, key) is str:
            options = list(map(unwrapped, options))
        is_choice = len(options) > 1 and isinstance(known[key].default, Choice)
        if len(options) > 1 and not is_choice and annotation_of(cls, key) is not str:
            raise LabpoisonError(f"{cls.name} does not tune '{key}', so give it one value.")
        values[key] = tuned(options[0], among=options) if is_choice else "|".join(options)
    if missing := [key for key in required if key not in values]:
        raise LabpoisonError(f"{cls.name} needs a setting: {cls.name}:{missing[0]}=VALUE.")
    return cls(**values)


def _check_attributes(method: Method) -> None:
    """An attribute that was assigned to an instance would be missing from its name in results."""
    made = vars(replace(method))
    for key, value in sorted(vars(method).items()):
        is_derived = (
            type(value) in (bool, int, float, str) and key not in method.__dataclass_fields__
        )
        is_new = key not in made or (is_derived and value != made[key])
        if is_new and not isinstance(getattr(type(method), key, None), cached_property):
            raise LabpoisonError(
                f"'{key}' was assigned to this {method.name}, and is not one of its settings. "
                f"Declare it in the class, as in '{key}: int = 1', or pass a new instance."
            )


def _items(value: Any) -> list[Any]:
    found: list[Any] = []
    map_items(found.append, value)
    return found


def _chosen(choose: Choose | None, paths: Iterator[str], value: Any) -> Any:
    path = next(paths)
    if isinstance(value, Choice):
        value = choose(path, value) if choose else value.default
        path = f"{path}[{value}]"
    if not isinstance(value, Method):
        return value
    if choose and value._can_be_tuned:
        return value.with_choices(choose, f"{path}.")
    return value.untuned()
