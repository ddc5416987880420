"""Find the code that a class or function uses, and hash each part of it.

A user's code is read from the live objects, name by name, so the hash is that of what would run:
in a script, in a notebook, and after a reload. labpoison's own code is read from its files,
module by module, and a library counts by its version.
"""

import dis
import importlib.util
import inspect
import sys
import uuid
from collections import Counter, deque
from collections.abc import Callable, Iterable, Sequence
from dataclasses import Field
from functools import lru_cache
from itertools import pairwise
from pathlib import Path
from types import CellType, CodeType, FunctionType, ModuleType
from typing import Any

from labpoison_core.hashing.modules import folder_hash, imported_code, library_version, origin
from labpoison_core.hashing.values import hash_value

_USERS = ("user", "missing")
_THIS_PROCESS = uuid.uuid4().hex  # The version of code that cannot be found before it runs.
WEIGHTS = " (weights)"  # Ends the name of a global that has trainable weights.
# What these load cannot be told from the code that calls them.
_LOADERS = {"import_module", "spec_from_file_location", "run_path", "__import__"}
# PyG compiles these into a `MessagePassing` class when its first instance is made.
_COMPILED = {"propagate", "collect", "edge_updater", "edge_collect"}

# For a function that finds methods by name, such as `resolve`: all those that it can return.
LOOKUPS: dict[Callable[..., Any], Callable[[], list[type]]] = {}


def code_used_by(root: object) -> dict[str, str]:
    """Return a hash or a version for each function, class, global value, module and library."""
    walk = _Walk()
    walk.refer(root)
    while walk.waiting:
        name, content = walk.waiting.popleft()
        walk.parts[name] = hash_value(content(), walk.refer)
    return walk.parts


def name_of(code: Any) -> str:
    """Return a name that stays the same when `code` is sent to a worker."""
    if isinstance(code, ModuleType):
        return code.__name__
    if isinstance(code, type) and origin(module := _module_of(code)) in _USERS:
        found: Any = sys.modules.get(module)
        for name in code.__qualname__.split("."):
            found = getattr(found, name, None)
        if found is not code or module == "__main__":  # Its pickle keeps only the last name.
            return f"{module}.{'' if module == '__main__' else '<locals>.'}{code.__name__}"
    return f"{_module_of(code)}.{getattr(code, '__qualname__', type(code).__qualname__)}"


def _module_of(code: Any) -> str:
    if isinstance(code, ModuleType):
        return code.__name__
    return str(getattr(code, "__module__", None) or "__main__")


class _Walk:
    def __init__(self) -> None:
        self.parts: dict[str, str] = {}
        self.waiting: deque[tuple[str, Callable[[], object]]] = deque()
        self.names: dict[object, tuple[str, object]] = {}
        self.counts: Counter[str] = Counter()
        self.folder = Path()  # Of the function that is being read.

    def refer(self, code: Any) -> str:
        """Take note of a class, function, module or opaque callable, and return its name."""
        module = _module_of(code)
        if (kind := origin(module)) == "labpoison" and module not in self.parts:
            self.parts |= imported_code(module)
        elif kind == "library":
            self.parts |= library_version(module.partition(".")[0])
        written_in = code.__globals__.get("__name__") if isinstance(code, FunctionType) else module
        is_users = kind in _USERS or origin(written_in) in _USERS  # `functools.wraps` hides it.
        if isinstance(code, FunctionType) and code in LOOKUPS:
            return self._add(id(code), name_of(code), code, LOOKUPS[code])
        if isinstance(code, FunctionType) and (is_users or "<" in code.__qualname__):
            return self._add(id(code), name_of(code), code, lambda: self._function(code))
        if isinstance(code, type) and is_users:
            return self._add(id(code), name_of(code), code, lambda: _class(code))
        if isinstance(code, ModuleType) and is_users:
            return self._add(id(code), module, code, lambda: self._namespace(vars(code)))
        if not isinstance(code, type | FunctionType | ModuleType):
            self._add_folder()
        return name_of(code)

    def _add(self, key: object, name: str, kept: object, content: Callable[[], object]) -> str:
        if key not in self.names:
            self.counts[name] += 1  # Lambdas, closures and reloaded objects can share a name.
            unique = name if self.counts[name] == 1 else f"{name} ({self.counts[name]})"
            self.names[key] = unique, kept
            self.waiting.append((unique, content))
        return self.names[key][0]

    @property
    def _folder_part(self) -> str:
        return f"the Python files in {self.folder.name or '.'}"

    def _add_folder(self) -> None:
        self.parts[self._folder_part] = folder_hash(self.folder)

    def _global(self, namespace: dict[str, Any], name: str) -> str:
        if isinstance(value := _bound(namespace, name), type | FunctionType | ModuleType):
            return self.refer(value)
        return self._value(namespace, name, value)

    def _value(self, namespace: dict[str, Any], path: str, value: object) -> str:
        mark = WEIGHTS if _is_trainable(value) else ""
        name = f"{namespace.get('__name__')}.{path}{mark}"
        return self._add((id(namespace), path), name, namespace, lambda: value)

    def _namespace(self, namespace: dict[str, Any], names: Iterable[str] = ()) -> dict[str, str]:
        names = names or sorted(name for name in namespace if not name.startswith("__"))
        return {name: self._global(namespace, name) for name in names}

    def _function(self, function: FunctionType) -> list[object]:
        held = [function.__defaults__, function.__kwdefaults__]
        held += map(_cell_content, function.__closure__ or ())
        namespace = function.__globals__
        if origin(namespace.get("__name__")) not in _USERS:  # A decorator's or a factory's.
            return [self.refer(ModuleType(namespace["__name__"])), held]
        self.folder = Path(namespace.get("__file__") or "").parent
        instructions, used = _instructions(function.__code__), list[object]()
        for index, (operation, name) in enumerate(instructions):
            if operation in ("LOAD_GLOBAL", "LOAD_NAME"):
                used.append(self._read(namespace, name, _lookups_after(instructions, index)))
            elif operation == "IMPORT_NAME":
                (_, level), (_, names) = instructions[index - 2 : index]
                used.append(self._import(namespace, "." * level + name, names or ()))
            if isinstance(name, str) and name in _LOADERS:
                self._add_folder()
        if self._folder_part in self.parts and _changes_import_path(instructions):
            self.parts["<modules imported after a change of sys.path>"] = _THIS_PROCESS
        return [instructions, held, used, vars(function)]

    def _read(self, namespace: dict[str, Any], name: str, lookups: list[str]) -> object:
        """Follow ``helpers.layers.make`` or ``config["hops"]`` to that value, and no other."""
        if name not in namespace and name in ("globals", "eval", "exec"):
            kinds = type | FunctionType | ModuleType | float | int | str
            names = [key for key, x in namespace.items() if key[0] != "_" and isinstance(x, kinds)]
            return self._namespace(namespace, sorted(names))
        if name not in namespace or name.startswith("__"):
            return None
        value, first = _bound(namespace, name), lookups[0] if lookups else ""
        if isinstance(value, ModuleType) and first.isidentifier():
            if origin(value.__name__) == "labpoison":
                return self._import(namespace, value.__name__, [first])
            if origin(value.__name__) in _USERS and first in vars(value):
                return self._read(vars(value), first, lookups[1:])
        elif type(value) is dict and first[:1] == "[" and first[1:] in value:
            return self._value(namespace, f"{name}[{first[1:]}]", value[first[1:]])
        elif not callable(value) and first in getattr(value, "__dict__", ()):
            return self._value(namespace, f"{name}.{first}", vars(value)[first])
        return self._global(namespace, name)

    def _import(self, namespace: dict[str, Any], module: str, names: Sequence[str]) -> object:
        """Import the user's modules now, so that no edit during the study reaches them."""
        try:
            module = importlib.util.resolve_name(module, namespace.get("__package__"))
            if origin(module) in _USERS:
                __import__(module, fromlist=names)
                bound = [module] if names else [module, module.partition(".")[0]]
                return [self._namespace(vars(sys.modules[each]), names) for each in bound]
        except Exception, SystemExit:  # It may work only after the function's earlier lines.
            self._add_folder()
            return None
        self.parts |= imported_code(module, tuple(names))
        return [self.refer(f) for f in LOOKUPS if f.__name__ in names]


def _bound(namespace: dict[str, Any], name: str) -> Any:
    """Return a global's value. Python 3.15's ``lazy import`` happens now, as it would on use."""
    if type(namespace[name]).__name__ == "lazy_import":
        namespace[name] = namespace[name].resolve()
    return namespace[name]


def _class(kind: type) -> list[object]:
    def counts(name: str, value: object) -> bool:
        if name.startswith("__"):
            return name != "__annotate_func__" and isinstance(
                value, FunctionType | staticmethod | classmethod
            )
        is_compiled = name in _COMPILED and _module_of(value) != kind.__module__
        return not (
            is_compiled
            or name.startswith(("_abc_", "_orig_", "_jinja_"))
            or inspect.isdatadescriptor(value)
        )

    members = {
        name: [value.default, value.default_factory] if isinstance(value, Field) else value
        for name, value in sorted(vars(kind).items())
        if isinstance(value, property) or counts(name, value)
    }
    factories = [f.default_factory for f in vars(kind).get("__dataclass_fields__", {}).values()]
    return [kind.__bases__, members, [each for each in factories if callable(each)]]


def _cell_content(cell: CellType) -> Any:
    try:
        return cell.cell_contents
    except ValueError:
        return None


@lru_cache(maxsize=4096)
def _instructions(code: CodeType) -> tuple[tuple[str, Any], ...]:
    """Return the bytecode with its arguments, which no comment, docstring or line number alters."""
    found: list[tuple[str, Any]] = [("signature", [code.co_varnames, code.co_argcount])]
    found.append(("handlers", code.co_exceptiontable))
    for each in dis.get_instructions(code):
        argument = each.argrepr if each.opname == "BINARY_OP" else each.argval
        if isinstance(argument, CodeType):
            found += _instructions(argument)
        elif each.opname != "EXTENDED_ARG":
            found.append((each.opname, argument))
    return tuple(found)


def _lookups_after(instructions: Sequence[tuple[str, Any]], index: int) -> list[str]:
    """Return the attributes read from the value loaded at `index`; ``["key"]`` is ``[key``."""
    found: list[str] = []
    for (operation, name), following in pairwise(instructions[index + 1 : index + 10]):
        if operation == "LOAD_CONST" and following == ("BINARY_OP", "[]") and type(name) is str:
            return [*found, f"[{name}"]
        if operation != "LOAD_ATTR":
            break
        found.append(name)
    return found


def attributes_read(method: Callable[..., object]) -> set[str]:
    """Return the attributes that a method's own code reads from its ``self`` or ``cls``."""
    code = inspect.unwrap(getattr(method, "__func__", method)).__code__
    first = code.co_varnames[0] if inspect.ismethod(method) else None
    return {
        attribute
        for (_, loaded), (operation, attribute) in pairwise(_instructions(code))
        if operation == "LOAD_ATTR"
        and first in (loaded[-1:] if type(loaded) is tuple else [loaded])
    }


def _changes_import_path(instructions: Sequence[tuple[str, Any]]) -> bool:
    return ("sys", "path") in pairwise(name for _, name in instructions if isinstance(name, str))


def _is_trainable(value: object) -> bool:
    if not (torch := sys.modules.get("torch")):
        return False
    weights = value.parameters() if isinstance(value, torch.nn.Module) else [value]
    return any(isinstance(each, torch.nn.Parameter) and each.requires_grad for each in weights)
