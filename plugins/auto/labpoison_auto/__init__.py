"""The label attack that adapts to any defence; see docs/auto.md."""

from labpoison_auto.attack import Auto
from labpoison_core import Attack, hookimpl

__all__ = ["Auto"]


@hookimpl
def labpoison_attacks() -> list[type[Attack]]:
    return [Auto]
