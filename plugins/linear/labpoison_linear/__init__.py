"""Label attacks through linear surrogates of the GCN, and those surrogates as victims."""

from labpoison_core import Attack, Defense, hookimpl
from labpoison_linear.attacks import NTK, SGC, NTKBin, NTKFix, SGCBin, SGCFix
from labpoison_linear.defenses import RidgeNTK, RidgeSGC


@hookimpl
def labpoison_attacks() -> list[type[Attack]]:
    return [SGC, SGCFix, SGCBin, NTK, NTKFix, NTKBin]


@hookimpl
def labpoison_defenses() -> list[type[Defense]]:
    return [RidgeSGC, RidgeNTK]
