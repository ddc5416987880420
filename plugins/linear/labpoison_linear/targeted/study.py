"""Aim flips at some test nodes, and check them on the real victim."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

import labpoison_core
from labpoison_core import LabpoisonError, NodeDataset, Report, Row
from labpoison_core.arrays import Ints
from labpoison_core.data import ReadOptions


@dataclass(frozen=True, kw_only=True)
class Turn:
    """What a poison did to one node. The victim's class is the vote of its fold models.

    Attributes
    ----------
    surrogate, victim
        The class before and after.
    changed
        The share of the poisoned fold models that differ from the clean victim.
    """

    node: str
    surrogate: tuple[str, str]
    victim: tuple[str, str]
    changed: float


@dataclass(frozen=True, kw_only=True)
class TargetedPoison:
    """The `flips`, as (node, label, poisoned label), and what they did to the targets.

    `proven_fewest` is False if time ran out before fewer flips were ruled out.
    """

    defense: str
    flips: list[tuple[str, str, str]]
    proven_fewest: bool
    turns: list[Turn]


def target(
    dataset: object,
    nodes: object,
    *,
    each: bool = False,
    margin: float = 0.0,
    time_limit: float = 60.0,
    **study: Any,
) -> list[TargetedPoison]:
    """Find the fewest flips that turn `nodes` on the surrogate, and try them on the real victim.

    Parameters
    ----------
    nodes
        Test nodes of split 0, by the dataset's own ids.
    each
        Find a poison for each node on its own, in place of one for all.
    margin
        By how much the new class's score must lead. More costs flips, and transfers better.
    **study
        As for `labpoison_core.evaluate`: ``defense``, ``seed``, ``labeled``, ``out`` and so on.
    """
    from labpoison_linear.targeted.attack import Targeted

    data = labpoison_core.load_dataset(dataset, **ReadOptions.pop_from(study))
    if not isinstance(data, NodeDataset):
        raise LabpoisonError(f"{data.name} is not a node classification dataset.")
    sampling: dict[str, Any] = {key: study.get(key) for key in ("seed", "labeled", "pitfalls")}
    rows = _test_rows(
        data,
        np.atleast_1d(np.asarray(nodes, object)).tolist(),
        labpoison_core.poison(data, attack="none", **sampling),
    )
    attacks = [
        Targeted(nodes=group, margin=margin, time_limit=time_limit)
        for group in ([(row,) for row in rows] if each else [rows])
    ]
    report = labpoison_core.evaluate(data, attack=attacks, budget="100%", splits=1, **study)
    for failure in report.failures:
        names = " ".join(map(str, data.node_ids[list(failure.settings["attack"]["nodes"])]))
        raise LabpoisonError(f"Cannot turn {names}: {failure.error}")
    return [_outcome(data, report, row) for row in report.rows]


def _test_rows(data: NodeDataset, nodes: Sequence[object], split: Any) -> tuple[int, ...]:
    row_of = {str(node): row for row, node in enumerate(data.node_ids)}
    testable = set(map(str, split.test_nodes))
    for node in map(str, nodes):
        if node not in row_of:
            raise LabpoisonError(f"There is no node {node} in {data.describe()}.")
        if node not in testable:
            others = " ".join(map(str, split.test_nodes[:3]))
            raise LabpoisonError(
                f"Node {node} is no test node: its label is missing, or the defender has it. "
                f"Take others, such as {others}, or another --seed."
            )
    if not len(nodes):
        raise LabpoisonError("Name at least one node.")
    return tuple(dict.fromkeys(row_of[str(node)] for node in nodes))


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
            Turn(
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
