"""Find flips that target some test nodes, and evaluate them on the victim model."""

from dataclasses import dataclass
from typing import Any

import numpy as np

import labpoison_core
from labpoison_core import LabpoisonError, NodeDataset, Report, Row
from labpoison_core.arrays import Ints
from labpoison_core.data import ReadOptions, find_nodes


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
    """

    defense: str
    flips: list[tuple[str, str, str]]
    proven_fewest: bool
    turns: list[PredictionChange]


def target(
    dataset: object,
    nodes: object,
    *,
    each: bool = False,
    margin: float = 0.0,
    time_limit: float = 60.0,
    **study: Any,
) -> list[TargetedPoison]:
    """Find the fewest flips that change the predictions of some test nodes.

    The flips are optimised on the surrogate of ``max-error``. The victim is then trained with and
    without them, to show whether they transfer.

    Parameters
    ----------
    dataset
        A node classification dataset, as for `labpoison_core.load_dataset`.
    nodes
        One or more test nodes of split 0, by their ids in the dataset, or a table of such ids.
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
        If a node is not a test node, or no flips are found.

    Examples
    --------
    >>> data = "demo:nodes=120,classes=3,features=30"
    >>> node = labpoison_core.poison(data, attack="none").test_nodes[0]
    >>> [result] = target(data, node, defense="label-propagation", trials=1, folds=2, jobs=1)
    >>> before, after = result.turns[0].surrogate
    >>> before != after
    True
    """
    from labpoison_linear.targeted.attack import Targeted

    data = labpoison_core.load_dataset(dataset, **ReadOptions.pop_from(study))
    if not isinstance(data, NodeDataset):
        raise LabpoisonError(f"{data.name} is not a node classification dataset.")
    sampling: dict[str, Any] = {key: study.get(key) for key in ("seed", "labeled", "pitfalls")}
    rows = _test_rows(
        data,
        find_nodes(data, nodes),
        labpoison_core.poison(data, attack="none", **sampling),
    )
    attacks = [
        Targeted(nodes=group, margin=margin, time_limit=time_limit)
        for group in ([(row,) for row in rows] if each else [rows])
    ]
    report = labpoison_core.evaluate(data, attack=attacks, budget="100%", splits=1, **study)
    if report.failures:
        failure = report.failures[0]
        names = " ".join(map(str, data.node_ids[list(failure.settings["attack"]["nodes"])]))
        raise LabpoisonError(f"Cannot change the prediction for {names}: {failure.error}")
    return [_outcome(data, report, row) for row in report.rows]


def _test_rows(data: NodeDataset, rows: Ints, split: Any) -> tuple[int, ...]:
    if len(others := rows[~np.isin(data.node_ids[rows], split.test_nodes)]):
        examples = ", ".join(map(str, split.test_nodes[:5]))
        raise LabpoisonError(
            f"Node {data.node_ids[others[0]]} is not a test node: it is a training node or has no "
            f"label. Choose test nodes, such as {examples}, or another --seed."
        )
    if not len(rows):
        raise LabpoisonError("Name at least one node.")
    return tuple(rows.tolist())


def _outcome(data: NodeDataset, report: Report, row: Row) -> TargetedPoison:
    names, rows = data.class_names, row.settings["attack"]["nodes"]
    poison, clean, fit = (report.arrays(row, job) for job in ("poison", "clean", "fit"))
    columns = np.searchsorted(fit["test_nodes"], rows)
    before, after = clean["predictions"][:, columns].T, fit["predictions"][:, columns].T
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
    )


def _vote(classes: Ints) -> int:
    return int(np.bincount(classes).argmax())
