"""Methods: settings with a name, written ``name:key=value,...``."""

import inspect
import itertools
from collections.abc import Callable, Iterator
from dataclasses import MISSING, fields, replace
from functools import partial
from typing import Any, ClassVar, Self

from labpoison_core.errors import LabpoisonError, suggest
from labpoison_core.settings import Choice, Settings, default_of, is_same, map_items, spell, tuned

Choose = Callable[[str, Choice], Any]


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
        return {f.name: spell(x) for f in fields(cls) if (x := default_of(f)) is not MISSING}

    @classmethod
    def parse(cls, text: str) -> Self:
        """Build from ``key=value,...``; ``key=a|b`` is a choice for tuning.

        The only setting without a default may come first without its key.
        """
        known = {field.name: field for field in fields(cls) if field.init}
        values: dict[str, Any] = {}
        required = [key for key, field in known.items() if default_of(field) is MISSING]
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
        """Return it with the default of every setting that is left to tuning, nested ones too."""
        return self.with_choices(lambda path, choice: choice.default)

    def with_choices(self, choose: Choose, prefix: str = "") -> Self:
        """Return it with ``choose(path, choice)`` for each setting that is left to tuning."""
        changes = {}
        for field in fields(self):
            value = getattr(self, field.name)
            is_several = type(value) in (list, tuple, dict)
            paths = (prefix + field.name + f"[{i}]" * is_several for i in itertools.count())
            own = choose if field.metadata.get("tuned", True) else None
            if field.init and any(isinstance(x, Choice | Method) for x in _items(value)):
                changes[field.name] = map_items(partial(_chosen, own, paths), value)
        return replace(self, **changes) if changes else self

    def nested_methods(self) -> Iterator["Method"]:
        """Yield this method and all those among its settings, at any depth."""
        yield self
        for value in _items([getattr(self, field.name) for field in fields(self)]):
            options = (value.default, *value.among) if isinstance(value, Choice) else [value]
            for option in options:
                if isinstance(option, Method):
                    yield from option.nested_methods()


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
    is_tuned = choose and getattr(value, "validates", True)
    return value.with_choices(choose, f"{path}.") if choose and is_tuned else value.untuned()
