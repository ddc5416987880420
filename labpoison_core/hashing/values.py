"""Describe any Python value in JSON, in the same way in every process."""

import copyreg
import hashlib
import json
import sys
from collections.abc import Callable, Mapping
from functools import partial
from types import FunctionType, ModuleType
from typing import Any

from labpoison_core.hashing.modules import origin, short_hash

Refer = Callable[[Any], object]


def describe_array(array: Any) -> list[object]:
    content = (
        array if array.flags.c_contiguous and array.dtype.kind not in "mM" else array.tobytes()
    )
    return [str(array.dtype), array.shape, hashlib.sha256(content).hexdigest()]


def hash_value(value: object, refer: Refer) -> str:
    """Hash a value by its content. `refer` describes the code that it holds.

    That is each class, function and module, and any callable whose content cannot be read.
    """
    return short_hash(json.dumps(_Describer(refer).describe(value)))


class _Describer:
    def __init__(self, refer: Refer) -> None:
        self.refer = refer
        self.seen: dict[int, tuple[object, str]] = {}  # Holds each value, so no id is reused.

    def describe(self, value: Any) -> object:
        if value is None or type(value) in (bool, int, float, str):
            return value
        if isinstance(value, type | FunctionType | ModuleType):
            return self.refer(value)
        if id(value) not in self.seen:
            self.seen[id(value)] = value, "itself"
            self.seen[id(value)] = value, short_hash(json.dumps(self._content(value)))
        return [self.seen[id(value)][1]]

    def _content(self, value: Any) -> object:
        import numpy as np

        torch = sys.modules.get("torch")
        if type(value) in (list, tuple):
            return [type(value).__name__, *map(self.describe, value)]
        if type(value) in (set, frozenset):
            return sorted(json.dumps(self.describe(item)) for item in sorted(value, key=repr))
        if type(value) is dict or type(value).__name__ == "mappingproxy":
            return [[self.describe(key), self.describe(item)] for key, item in value.items()]
        if type(value) in (bytes, complex):
            return short_hash(repr(value))
        if isinstance(value, np.ndarray):
            return self.describe(value.tolist()) if value.dtype.hasobject else describe_array(value)
        if torch and isinstance(value, torch.Tensor) and not torch.nn.parameter.is_lazy(value):
            return self.describe(_tensor_parts(value, torch))
        if isinstance(value, property):
            return self.describe([value.fget, value.fset])
        if isinstance(value, staticmethod | classmethod):
            return self.describe([type(value), value.__func__])
        attributes: Mapping[str, Any] = getattr(value, "__dict__", {})
        if type(value).__name__ == "cached_property":
            return self.describe(value.func)
        is_library = origin(type(value).__module__) != "user" and not isinstance(value, partial)
        if is_library and "__wrapped__" in attributes:  # A cache or a compiler around a function.
            return self.describe([type(value), attributes["__wrapped__"]])
        return self._reduced(value)

    def _reduced(self, value: Any) -> object:
        """Describe what a pickle would hold. Its bytes themselves differ between processes."""
        try:
            reducer = copyreg.dispatch_table.get(type(value))
            reduced: Any = reducer(value) if reducer else value.__reduce_ex__(4)
        except Exception:  # A lock, an open file, compiled code.
            return self.refer(value if callable(value) else type(value))
        if isinstance(reduced, str):
            return [self.describe(type(value)), getattr(value, "__module__", None), reduced]
        items = [list(each or ()) for each in reduced[3:5]]
        return self.describe([type(value), *reduced[:3], *items])


def _tensor_parts(tensor: Any, torch: Any) -> list[object]:
    if tensor.layout != torch.strided:
        entries = tensor.detach().to_sparse_coo().coalesce()
        return [tuple(tensor.shape), entries.indices(), entries.values()]
    raw = tensor.detach().cpu().flatten().contiguous().view(torch.uint8)
    return [str(tensor.dtype), tuple(tensor.shape), raw.numpy()]
