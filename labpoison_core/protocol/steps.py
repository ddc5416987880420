"""The jobs of the faithful protocol: prepare, poison, fit."""

from dataclasses import asdict, replace
from typing import Any

import numpy as np

from labpoison_core.arrays import Arrays, Ints
from labpoison_core.contracts import Attack, Defense, Knowledge
from labpoison_core.data.nodes import NodeDataset
from labpoison_core.errors import LabpoisonError
from labpoison_core.nn.state import seeded_beside
from labpoison_core.nn.trainer import TrainedModel
from labpoison_core.protocol.flips import Flips, check_flips
from labpoison_core.protocol.folds import draw_half
from labpoison_core.protocol.knowledge import attacker_view, known_graph
from labpoison_core.protocol.splits import Split, draw_split
from labpoison_core.protocol.tuning import predict, tune
from labpoison_core.protocol.views import DefenderView
from labpoison_core.run.jobs import Result
from labpoison_core.run.keys import digest
from labpoison_core.seeds import stream
from labpoison_core.study import Sampling

KEPT_LOGITS = 1000  # At most this many labelled nodes, and as many test nodes, for figures.


def prepare(
    dataset: NodeDataset, *, defenses: tuple[type[Defense], ...], knowledge: Knowledge, seed: int
) -> Result:
    graph = known_graph(dataset.graph, knowledge)
    arrays: dict[str, Any] = {}
    for defense in defenses:
        with seeded_beside(rng := stream(seed, "prepare")):
            own = defense.prepare(graph, dataset.num_classes, rng)
        for key, array in own.items():
            if not isinstance(array, np.ndarray) or array.dtype.hasobject:
                raise LabpoisonError(f"'{key}' from {defense.name}'s prepare is no NumPy array.")
            if digest(arrays.setdefault(key, array)) != digest(array):
                raise LabpoisonError(
                    f"{defense.name} and another part of the defence both prepare '{key}'. "
                    "Rename one."
                )
    return Result({}, arrays)


def poison(
    dataset: NodeDataset,
    *,
    sampling: Sampling,
    attack: Attack,
    flips: int,
    knowledge: Knowledge,
    victim: Defense | None,
    device: str,
    prepared: Result | None = None,
) -> Result:
    split = draw_split(dataset, sampling)
    view = attacker_view(dataset, split, knowledge, sampling.stream("stand-in"), device)
    view = replace(view, victim=victim, prepared=prepared.arrays if prepared else {})
    checked = check_flips(
        attack.untuned().propose(view, flips, sampling.stream("attack")),
        labels=dataset.labels,
        poisonable=split.poisonable,
        num_classes=dataset.num_classes,
        budget=flips,
    )
    values = checked.details | {"flips": len(checked)}
    return Result(values, {"nodes": checked.nodes, "labels": checked.labels})


def fit(
    dataset: NodeDataset,
    *,
    sampling: Sampling,
    defense: Defense,
    trials: int,
    folds: int,
    device: str,
    poison: Result | None = None,
    prepared: Result | None = None,
) -> Result:
    """Tune on the poisoned labels; only then touch the test labels, to score the winner."""
    split, whole = defender_view(dataset, sampling, device, poison, prepared)
    defense, whole = defense.screen(whole, sampling.stream("screen"))
    if "p5" in sampling.pitfalls or not defense.validates:
        defense = defense.untuned()
    if not defense.validates:
        views = [whole]
    elif split.validation is not None:
        views = [whole.holding_out_nodes(split.validation)]
    else:
        halves = (draw_half(whole.train_labels, sampling.stream("fold", i)) for i in range(folds))
        views = [whole.holding_out(half) for half in halves]
    tuned = tune(defense, views, trials, sampling.stream)
    predictions = np.stack([predict(predictor, split.test) for predictor in tuned.predictors])
    accuracies = (predictions == dataset.labels[split.test]).mean(axis=1)
    values = {
        "accuracy": float(accuracies.mean()),
        "fold_accuracies": accuracies.tolist(),
        "validation_accuracy": tuned.best.accuracy,
        "chosen": tuned.best.settings,
        "failed_trials": sum(trial.error is not None for trial in tuned.trials),
    }
    arrays: Arrays = {"test_nodes": split.test, "predictions": predictions.astype(np.int32)}
    if sampling.split == 0 and isinstance(model := tuned.predictors[0], TrainedModel):
        nodes = np.r_[_spread(split.labeled), _spread(split.test)]
        arrays = {**arrays, "logit_nodes": nodes, "logits": model.logits(nodes)}
    return Result(values, arrays, record={"trials": [asdict(trial) for trial in tuned.trials]})


def defender_view(
    dataset: NodeDataset,
    sampling: Sampling,
    device: str,
    poison: Result | None = None,
    prepared: Result | None = None,
) -> tuple[Split, DefenderView]:
    """Return one split, and a view of it with all its poisoned labels for training."""
    split = draw_split(dataset, sampling)
    return split, DefenderView(
        graph=dataset.graph,
        num_classes=dataset.num_classes,
        train_nodes=split.labeled,
        train_labels=poisoned_labels(dataset, poison)[split.labeled],
        trusted=split.trusted,
        prepared=prepared.arrays if prepared else {},
        device=device,
    )


def poisoned_labels(dataset: NodeDataset, poison: Result | None) -> Ints:
    if poison is None:
        return dataset.labels
    return Flips(poison.arrays["nodes"], poison.arrays["labels"]).applied_to(dataset.labels)


def _spread(nodes: Ints) -> Ints:
    return nodes[:: -(-len(nodes) // KEPT_LOGITS)]
