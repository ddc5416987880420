"""Let PyG 2.8 build its layers on Python 3.15, which changed a private function that it calls."""

import sys
from types import SimpleNamespace
from typing import Any, get_type_hints

from torch_geometric import inspector


def _eval_type(value: Any, names: dict[str, Any]) -> Any:
    return get_type_hints(SimpleNamespace(__annotations__={"value": value}), names)["value"]


def fix_pyg() -> None:
    if sys.version_info >= (3, 15):
        inspector.eval_type = _eval_type
