"""Heuristic and earlier published label attacks."""

from labpoison_baselines.heuristics import Degree, DegreeBin, Random, RandomBin
from labpoison_core import Attack, hookimpl


@hookimpl
def labpoison_attacks() -> list[type[Attack]]:
    return [Random, RandomBin, Degree, DegreeBin]
