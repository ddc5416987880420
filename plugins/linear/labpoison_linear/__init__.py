"""Label attacks through linear surrogates of the GCN."""

from labpoison_core import Attack, hookimpl
from labpoison_linear.attacks import NTK, SGC, NTKBin, NTKFix, SGCBin, SGCFix


@hookimpl
def labpoison_attacks() -> list[type[Attack]]:
    return [SGC, SGCFix, SGCBin, NTK, NTKFix, NTKBin]
