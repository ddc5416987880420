"""Label attacks on linear surrogates of the GCN, and the same surrogates as defences."""

import click

from labpoison_core import Attack, Defense, hookimpl
from labpoison_linear.attacks import (
    NTK,
    SGC,
    NTKBin,
    NTKFix,
    ScoresInfluence,
    SGCBin,
    SGCFix,
    SGCGreedy,
)
from labpoison_linear.defenses import RidgeNTK, RidgeSGC
from labpoison_linear.max_error import MaxError
from labpoison_linear.targeted.command import target_command

__all__ = ["SGC", "MaxError", "NTKBin", "SGCBin", "SGCGreedy", "ScoresInfluence"]


@hookimpl
def labpoison_attacks() -> list[type[Attack]]:
    return [SGC, SGCGreedy, SGCFix, SGCBin, NTK, NTKFix, NTKBin, MaxError]


@hookimpl
def labpoison_defenses() -> list[type[Defense]]:
    return [RidgeSGC, RidgeNTK]


@hookimpl
def labpoison_commands() -> list[click.Command]:
    return [target_command]
