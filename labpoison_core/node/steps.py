"""The jobs of the faithful protocol: prepare, poison, fit."""

import math
from dataclasses import asdict, replace
from functools import partial
from typing import Any

import numpy as np

from labpoison_core.arrays import Arrays, Ints
from labpoison_core.contracts.attack import Attack, Knowledge
from labpoison_core.contracts.defense import Defense, Prepares
from labpoison_core.contracts.fitting import fit_defense, prepare_graph
from labpoison_core.contracts.flips import Flips, check_flips
from labpoison_core.contracts.folds import draw_half
from labpoison_core.contracts.metrics import Metric, score_folds
from labpoison_core.contracts.tuning import Fitted
from labpoison_core.contracts.view import DefenderView
from labpoison_core.data.nodes import NodeDataset
from labpoison_core.nn.trainer import TrainedModel
from labpoison_core.node.knowledge import attacker_view, known_graph
from labpoison_core.node.splits import Split, draw_split
from labpoison_core.run.jobs import Result
from labpoison_core.seeds import stream
from labpoison_core.study.protocol import Sampling

KEPT_LOGITS = 1000  # At most this many labelled nodes, and as many test nodes, for figures.


def prepare(
    dataset: NodeDataset, *, classes: dict[str, type[Prepares]], knowledge: Knowledge, seed: int
) -> Result:
    graph = known_graph(dataset.graph, knowledge)
    streams = partial(stream, seed)
    arrays = prepare_graph(list(classes.values()), graph, dataset.num_classes, streams)
    return Result({}, arrays, record={"classes": list(classes)})


def poison(
    dataset: NodeDataset,
    *,
    sampling: Sampling,
    attack: Attack,
    flips: int,
    knowledge: Knowledge,
    victim: Defense | None,
    device: str,
    metric: Metric = Metric(),
    prepared: Result | None = None,
) -> Result:
    split = draw_split(dataset, sampling)
    view = attacker_view(dataset, split, knowledge, sampling.stream("stand-in"), device, metric)
    victim = victim.untuned() if victim and "p5" in sampling.pitfalls else victim
    view = replace(view, victim=victim, **_prepared_fields(prepared))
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
    metric: Metric = Metric(),
    watched: tuple[int, ...] = (),
    poison: Result | None = None,
    prepared: Result | None = None,
) -> Result:
    """Tune on the poisoned labels. Only then read the test labels, to score the chosen trial.

    The predictions for any `watched` nodes are kept too, as ``watched_predictions``.
    """
    split, view = defender_view(dataset, sampling, device, poison, prepared)
    view = replace(view, metric=metric)

    def hold_out(whole: DefenderView) -> list[Ints]:
        if split.validation is not None:
            return [split.validation]
        halves = (draw_half(whole.train_labels, sampling.stream("fold", i)) for i in range(folds))
        return [whole.train_nodes[half] for half in halves]

    defense = defense.untuned() if "p5" in sampling.pitfalls else defense
    fitted = fit_defense(defense, view, sampling.stream, hold_out=hold_out, trials=trials)
    values, arrays = score_on_test(dataset, split, fitted, metric)
    values |= {
        "validation_accuracy": fitted.best.accuracy,
        "chosen": fitted.best.settings,
        "failed_trials": sum(trial.error is not None for trial in fitted.trials),
    }
    if watched:
        arrays = {**arrays, "watched_predictions": fitted.predictions(np.array(watched))}
    if sampling.split == 0 and isinstance(model := fitted.predictors[0], TrainedModel):
        nodes = np.r_[_evenly_spaced(split.labeled), _evenly_spaced(split.test)]
        arrays = {**arrays, "logit_nodes": nodes, "logits": model.logits(nodes)}
    return Result(values, arrays, record={"trials": [asdict(trial) for trial in fitted.trials]})


def score_on_test(
    dataset: NodeDataset, split: Split, fitted: Fitted, metric: Metric
) -> tuple[dict[str, Any], Arrays]:
    """Return the values and arrays of a fit job: those of `score_folds`, and the predictions.

    Parameters
    ----------
    dataset, split
        The data, and a result of `draw_split`.
    fitted, metric
        A result of `fit_defense`, and the study's metric.
    """
    test, predictions = split.test, fitted.predictions(split.test)
    scores = None if metric.positive is None else fitted.class_scores(test, dataset.num_classes)
    values, arrays = score_folds(
        dataset.labels[test], predictions, dataset.num_classes, metric, scores
    )
    return values, {**arrays, "test_nodes": test, "predictions": predictions.astype(np.int32)}


def defender_view(
    dataset: NodeDataset,
    sampling: Sampling,
    device: str,
    poison: Result | None = None,
    prepared: Result | None = None,
) -> tuple[Split, DefenderView]:
    """Return one split, and a view with all its labels as training labels, for `fit_defense`.

    Parameters
    ----------
    dataset, sampling
        As for `draw_split`.
    device
        The torch device to compute on.
    poison, prepared
        The results of the jobs that a fit job of `Faithful` needs under these names, if any.
    """
    split = draw_split(dataset, sampling)
    return split, DefenderView(
        graph=dataset.graph,
        num_classes=dataset.num_classes,
        train_nodes=split.labeled,
        train_labels=poisoned_labels(dataset, poison)[split.labeled],
        trusted=split.trusted,
        device=device,
        **_prepared_fields(prepared),
    )


def poisoned_labels(dataset: NodeDataset, poison: Result | None) -> Ints:
    if poison is None:
        return dataset.labels
    return Flips(poison.arrays["nodes"], poison.arrays["labels"]).applied_to(dataset.labels)


def _prepared_fields(prepared: Result | None) -> dict[str, Any]:
    if prepared is None:
        return {}
    return {"prepared": prepared.arrays, "prepared_by": tuple(prepared.record["classes"])}


def _evenly_spaced(nodes: Ints) -> Ints:
    return nodes[:: math.ceil(len(nodes) / KEPT_LOGITS)]
