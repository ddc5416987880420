"""Find flips that target some nodes, and evaluate them on the victim model."""

import logging
from dataclasses import dataclass
from typing import Any

import numpy as np

import labpoison_core
from labpoison_core import LabpoisonError, NodeDataset, Report, Row
from labpoison_core.arrays import Ints
from labpoison_core.data import ReadOptions, find_nodes

TRAINING_SHARE = 0.9  # Of the labels, if no target has one. The rest score the victim.


@dataclass(frozen=True, kw_only=True)
class PredictionChange:
    """The predictions for one target node, before and after the flips.

    Attributes
    ----------
    node : str
        The node's id in the dataset.
    surrogate : tuple of str
        The class that the surrogate predicts, before and after.
    victim : tuple of str
        The majority vote of the victim's fold models, before and after.
    changed : float
        Fraction of the poisoned fold models whose prediction differs from the clean vote.
    """

    node: str
    surrogate: tuple[str, str]
    victim: tuple[str, str]
    changed: float


@dataclass(frozen=True, kw_only=True)
class TargetedPoison:
    """A set of flips found by `target`, and its effect on the target nodes.

    Attributes
    ----------
    defense : str
        The victim model.
    flips : list of tuple of str
        One (node id, original class, new class) for each flip.
    proven_fewest : bool
        Whether the solver proved that fewer flips cannot work on the surrogate. False if it
        reached the time limit first.
    turns : list of PredictionChange
        The predictions for each target node, before and after.
    skipped : dict
        Each node of the whole call whose prediction could not be changed, and why.
    """

    defense: str
    flips: list[tuple[str, str, str]]
    proven_fewest: bool
    turns: list[PredictionChange]
    skipped: dict[str, str]


def target(
    dataset: object,
    nodes: object,
    *,
    each: bool = False,
    margin: float = 0.0,
    time_limit: float = 60.0,
    **study: Any,
) -> list[TargetedPoison]:
    """Find the fewest flips that change the predictions of some nodes.

    The flips are optimised on the surrogate of ``max-error``. The victim is then trained with and
    without them, to show whether they transfer.

    Parameters
    ----------
    dataset
        A node classification dataset, as for `labpoison_core.load_dataset`.
    nodes
        Unlabelled nodes, or test nodes of split 0: their ids, or a table of such ids. If none has
        a label and the data has no split, nine tenths of the labels are trained on.
    each
        Find separate flips for each node, instead of one set for all of them.
    margin
        How much higher the new class must score; a confident score is about 1. A larger margin
        needs more flips, and transfers better to the victim.
    time_limit
        Maximum seconds for each search.
    **study
        Passed to `labpoison_core.evaluate`: ``defense``, ``seed``, ``labeled``, ``out`` and so on.

    Returns
    -------
    list of TargetedPoison
        One for each defence or, with `each`, for each node and defence.

    Raises
    ------
    LabpoisonError
        If no flips are found for any node. Otherwise a node without flips gets a warning.

    Examples
    --------
    >>> data = "demo:nodes=120,classes=3,features=30"
    >>> node = labpoison_core.poison(data, attack="none").test_nodes[0]
    >>> [result] = target(data, node, defense="label-propagation", trials=1, folds=2, jobs=1)
    >>> before, after = result.turns[0].surrogate
    >>> before != after
    True
    """
    from labpoison_linear.targeted.attack import OUT_OF_REACH, Targeted, Watching

    data = labpoison_core.load_dataset(dataset, **ReadOptions.pop_from(study))
    if not isinstance(data, NodeDataset):
        raise LabpoisonError(f"{data.name} is not a node classification dataset.")
    if not len(wanted := find_nodes(data, nodes)):
        raise LabpoisonError("Name at least one node.")
    if (data.labels[wanted] < 0).all() and not data.own_splits and not study.get("labeled"):
        study["labeled"] = int(TRAINING_SHARE * (data.labels >= 0).sum())
    sampling: dict[str, Any] = {key: study.get(key) for key in ("seed", "labeled", "pitfalls")}
    split: Any = labpoison_core.poison(data, attack="none", **sampling)
    is_training = np.isin(data.node_ids[wanted], split.nodes)
    examples = ", ".join(map(str, split.test_nodes[:5]))
    training = f"It is a training node. Choose unlabelled or test nodes, such as {examples}."
    skipped = dict.fromkeys(map(str, data.node_ids[wanted[is_training]]), training)
    targets, found = tuple(wanted[~is_training].tolist()), []
    if targets:
        groups = [(row,) for row in targets] if each else [targets]
        attacks = [Targeted(nodes=x, margin=margin, time_limit=time_limit) for x in groups]
        study |= {"attack": attacks, "evaluator": Watching(nodes=targets)}
        report = labpoison_core.evaluate(data, budget="100%", splits=1, **study)
        for row in report.rows:
            missed = [
                x
                for x in row.settings["attack"]["nodes"]
                if x not in row.details.get("nodes", ()) or row.error
            ]
            skipped |= dict.fromkeys(map(str, data.node_ids[missed]), row.error or OUT_OF_REACH)
        found = [
            _outcome(data, report, row, targets, skipped) for row in report.rows if not row.error
        ]
    problems = [f"Cannot change the prediction for {x}: {why}" for x, why in skipped.items()]
    if not found:
        raise LabpoisonError("\n".join(problems))
    for problem in problems:
        logging.getLogger("labpoison").warning("%s", problem)
    return found


def _outcome(
    data: NodeDataset, report: Report, row: Row, targets: tuple[int, ...], skipped: dict[str, str]
) -> TargetedPoison:
    names, rows = data.class_names, row.details["nodes"]
    poison, clean, fit = (report.arrays(row, job) for job in ("poison", "clean", "fit"))
    columns = list(map(targets.index, rows))
    before, after = (arrays["watched_predictions"][:, columns].T for arrays in (clean, fit))
    old, new = row.details["surrogate_before"], row.details["surrogate_after"]
    return TargetedPoison(
        defense=row.defense,
        flips=[
            (str(data.node_ids[node]), names[data.labels[node]], names[label])
            for node, label in zip(poison["nodes"], poison["labels"], strict=True)
        ],
        proven_fewest=row.details["proven_fewest"],
        turns=[
            PredictionChange(
                node=str(data.node_ids[node]),
                surrogate=(names[old[i]], names[new[i]]),
                victim=(names[_vote(before[i])], names[_vote(after[i])]),
                changed=float((after[i] != _vote(before[i])).mean()),
            )
            for i, node in enumerate(rows)
        ],
        skipped=skipped,
    )


def _vote(classes: Ints) -> int:
    return int(np.bincount(classes).argmax())
