"""The split and the jobs of graph classification."""

from dataclasses import dataclass, replace
from typing import Any, Protocol

import msgspec
import numpy as np

from labpoison_core import DataError, LabpoisonError, PoisonError, Result
from labpoison_core.arrays import Ints
from labpoison_core.contracts import Metric, draw_stratified, score_folds
from labpoison_core.study import Sampling
from labpoison_rl.contracts import GraphAttack, GraphAttackerView, GraphDefenderView, GraphDefense
from labpoison_rl.data import GraphDataset
from labpoison_rl.edits import GraphPoison


class EvaluatorSettings(Protocol):
    """The settings of the evaluator that its jobs read."""

    @property
    def reward(self) -> int | None: ...

    @property
    def edit_size(self) -> int: ...


@dataclass(frozen=True)
class GraphSplit:
    """The indices of the training, reward and test graphs in the dataset."""

    train: Ints
    reward: Ints
    test: Ints


def draw_split(dataset: GraphDataset, sampling: Sampling, reward: int | None = None) -> GraphSplit:
    """Draw half of the graphs for training and a fifth for the reward, stratified."""
    defaults = dataset.sizes or (dataset.size // 2, dataset.size // 5)
    counts = sampling.labeled or defaults[0], reward or defaults[1]
    if not all(counts) or sum(counts) >= dataset.size:
        raise DataError(
            f"{dataset.name} has {dataset.size} graphs: too few for {counts[0]} training graphs, "
            f"{counts[1]} reward graphs and a test set. "
            "Change --labeled or --evaluator retrain:reward=N."
        )
    rng, rest, parts = sampling.stream("split"), np.arange(dataset.size), []
    for count in counts:
        drawn = draw_stratified(dataset.items.labels[rest], count, rng)
        parts.append(rest[drawn])
        rest = np.delete(rest, drawn)
    return GraphSplit(parts[0], parts[1], rest)


def attacker_view(
    dataset: GraphDataset,
    sampling: Sampling,
    victim: GraphDefense | None,
    reward: int | None = None,
) -> GraphAttackerView:
    split, items = draw_split(dataset, sampling, reward), dataset.items
    return GraphAttackerView(
        train=items.take(split.train), reward=items.take(split.reward), victim=victim
    )


def poison(
    dataset: GraphDataset,
    *,
    rules: EvaluatorSettings,
    sampling: Sampling,
    device: str,
    attack: GraphAttack,
    flips: int,
    victim: GraphDefense | None,
) -> Result:
    """Run the attack on one split, validate its edits, and return them for storage."""
    view = replace(attacker_view(dataset, sampling, victim, rules.reward), device=device)
    proposal = attack.untuned().propose(view, flips, sampling.stream("attack"))
    if not isinstance(proposal, GraphPoison):
        raise PoisonError(f"The attack returned {type(proposal).__name__}, not GraphPoison.")
    if len(proposal.edits) > flips:
        raise PoisonError(f"The attack made {len(proposal.edits)} edits on a budget of {flips}.")
    proposal.applied_to(view.train, edit_size=rules.edit_size)
    record = msgspec.to_builtins(proposal, enc_hook=lambda number: number.tolist())
    return Result({"flips": len(proposal.edits), "metrics": record["metrics"]}, record=record)


def stored_poison(result: Result | None) -> GraphPoison:
    return msgspec.convert(result.record if result else {}, GraphPoison)


def fit(
    dataset: GraphDataset,
    *,
    rules: EvaluatorSettings,
    sampling: Sampling,
    device: str,
    defense: GraphDefense,
    repeats: int,
    metric: Metric,
    poison: Result | None = None,
    control: Result | None = None,
    poisoned: bool = True,
) -> Result:
    """Train `repeats` times from scratch, with seeds that do not depend on the attack.

    If `poisoned` is false, train on the clean graphs and use only the poison's trigger.
    """
    split, proposal = draw_split(dataset, sampling, rules.reward), stored_poison(poison)
    edits = proposal if poisoned else GraphPoison()
    test = dataset.items.take(split.test)
    train = edits.applied_to(dataset.items.take(split.train), edit_size=rules.edit_size)
    views = (GraphDefenderView(train.take(np.arange(len(train))), device) for _ in range(repeats))
    predictors = [defense.fit_copy(view, sampling.stream("fit", i)) for i, view in enumerate(views)]
    predictions = np.stack([predictor.predict(test.graphs) for predictor in predictors])
    if predictions.shape != (repeats, len(test)) or predictions.dtype.kind not in "iu":
        raise LabpoisonError("The defence's predict must return one integer class for each graph.")
    values, arrays = score_folds(test.labels, predictions, dataset.num_classes, metric)
    metrics = {}
    if (trigger := proposal.trigger) and (test.labels != trigger.target).any():
        rng = sampling.stream("trigger")
        others = test.take(np.flatnonzero(test.labels != trigger.target))
        triggered = [trigger.planting(graph, 0, rng).applied_to(graph) for graph in others.graphs]
        hits = [predictor.predict(triggered) == trigger.target for predictor in predictors]
        metrics["success_rate"] = float(np.mean(hits))
    values |= {
        "test_graphs": len(test),
        "metrics": metrics | (control.values if control else {}),
    }
    return Result(values, {**arrays, "test_graphs": split.test, "predictions": predictions})


def control(dataset: GraphDataset, *, poison: Result, **fitting: Any) -> Result:
    """Measure the success rate of a backdoor's trigger on models trained on clean data."""
    if not stored_poison(poison).trigger:
        return Result({})
    metrics = fit(dataset, poison=poison, poisoned=False, **fitting).values["metrics"]
    return Result({f"clean_{name}": value for name, value in metrics.items()})
