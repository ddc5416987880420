"""More GNNs, robust defences, sift, partition voting, and a wrapper for your own PyG model."""

from labpoison_core import Attack, Defense, hookimpl
from labpoison_defenses.partition import PartitionVote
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
from labpoison_defenses.sift import Sift, SiftAware
from labpoison_defenses.sift.suspects import (
    ScoresSuspicion,
    Suspect,
    list_suspects,
    rank_suspects,
    suspects,
)
from labpoison_defenses.trees import BoostedTrees

__all__ = [
    "BoostedTrees",
    "ModuleDefense",
    "PartitionVote",
    "ScoresSuspicion",
    "Sift",
    "SiftAware",
    "Suspect",
    "list_suspects",
    "rank_suspects",
    "suspects",
]


@hookimpl
def labpoison_attacks() -> list[type[Attack]]:
    return [SiftAware]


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
        BoostedTrees,
        ValidationOnly,
    ]
    return [*plain, CPGCN, RTGNN, NRGNN, AblationGCN, Sift, PartitionVote]
