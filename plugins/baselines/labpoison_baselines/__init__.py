"""Heuristic and earlier published label attacks, noise models and exhaustive search."""

from typing import Any

from labpoison_baselines.exhaustive import Exhaustive
from labpoison_baselines.heuristics import Degree, DegreeBin, Random, RandomBin
from labpoison_baselines.minimum import SearchMinimum
from labpoison_baselines.noise import PairNoise, UniformNoise
from labpoison_baselines.published import LP, LafAK, MaximumGradient
from labpoison_baselines.tiny import CoraMLTiny
from labpoison_core import Attack, Evaluator, hookimpl
from labpoison_core.data import DatasetSource


@hookimpl
def labpoison_attacks() -> list[type[Attack]]:
    heuristics = [Random, RandomBin, Degree, DegreeBin]
    return [*heuristics, UniformNoise, PairNoise, LP, LafAK, MaximumGradient, Exhaustive]


@hookimpl
def labpoison_evaluators() -> list[type[Evaluator[Any]]]:
    return [SearchMinimum]


@hookimpl
def labpoison_datasets() -> list[type[DatasetSource]]:
    return [CoraMLTiny]


@hookimpl
def labpoison_attack_groups() -> dict[str, list[str]]:
    """The main attacks of Lingam et al. The last three need the plugins linear and meta."""
    return {
        "paper": ["random-bin", "degree-bin", "lp", "mg", "lfk", "sgc-bin", "ntk-bin", "meta-bin"]
    }
