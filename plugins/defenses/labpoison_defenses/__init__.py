"""Further GNNs, robust training, and a wrapper for your own PyG model."""

from labpoison_core import Defense, hookimpl
from labpoison_defenses.plain import (
    APPNP,
    GAT,
    MLP,
    SAGE,
    SGC,
    JKNet,
    LabelPropagation,
    ModuleDefense,
    ValidationOnly,
)
from labpoison_defenses.robust import CPGCN, NRGNN, RTGNN, AblationGCN

__all__ = ["ModuleDefense"]


@hookimpl
def labpoison_defenses() -> list[type[Defense]]:
    plain: list[type[Defense]] = [
        MLP,
        SGC,
        GAT,
        APPNP,
        JKNet,
        SAGE,
        LabelPropagation,
        ValidationOnly,
    ]
    return [*plain, CPGCN, RTGNN, NRGNN, AblationGCN]
