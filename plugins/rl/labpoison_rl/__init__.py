"""Poisoning attacks on graph classifiers, including reinforcement learning (RL) agents."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from labpoison_core import Imported, Protocol, hookimpl
from labpoison_core.data import Dataset, DatasetSource, ReadOptions
from labpoison_rl.attacks import (
    GraphLabelFlip,
    GraphRandom,
    Hierarchical,
    Reinforce,
    SubgraphBackdoor,
)
from labpoison_rl.contracts import GraphAttack, GraphDefense
from labpoison_rl.evaluator import GraphEvaluator
from labpoison_rl.sources import MUTAG, PROTEINS, TU, MiniGC, MiniGCLarge
from labpoison_rl.victims import GIN, GraphGCN


@hookimpl
def labpoison_attacks() -> list[type[GraphAttack]]:
    return [Reinforce, Hierarchical, GraphRandom, GraphLabelFlip, SubgraphBackdoor]


@hookimpl
def labpoison_defenses() -> list[type[GraphDefense]]:
    return [GraphGCN, GIN]


@hookimpl
def labpoison_evaluators() -> list[type[GraphEvaluator]]:
    return [GraphEvaluator]


@hookimpl
def labpoison_datasets() -> list[type[DatasetSource]]:
    return [MiniGC, MiniGCLarge, MUTAG, PROTEINS, TU]


@hookimpl
def labpoison_read_poison(path: Path, dataset: Dataset, protocol: Protocol) -> Imported | None:
    from labpoison_rl.data import GraphDataset
    from labpoison_rl.replay import read_poison

    return read_poison(path, dataset, protocol) if isinstance(dataset, GraphDataset) else None


@hookimpl
def labpoison_read(source: object, reading: ReadOptions) -> Dataset | None:
    from labpoison_rl.pyg import from_pyg_graphs, is_pyg_graphs
    from labpoison_rl.tu import is_tu_folder, read_tu

    if not (is_tu_folder(source) if isinstance(source, Path) else is_pyg_graphs(source)):
        return None
    reading.allow("label_column" if isinstance(source, Path) else "", "a collection of graphs")
    if not isinstance(source, Path):
        return from_pyg_graphs(source)
    dataset = read_tu(source, reading.label_column)
    return replace(dataset, left_out=()).omitting(*dataset.left_out)


@hookimpl(optionalhook=True)
def labpoison_figures() -> list[Callable[..., object]]:
    from labpoison_rl.figures import episode_rewards, reward_regression

    return [episode_rewards, reward_regression]
