"""Rank a dataset's own labels by suspicion."""

from dataclasses import dataclass

import numpy as np

from labpoison_core import DefenderView, LabpoisonError
from labpoison_defenses.sift import Sift


@dataclass(frozen=True)
class Suspect:
    """A label, the estimated probability that it is wrong, and the likeliest other class."""

    node: str
    label: str
    score: float
    suggested: str


def suspects(dataset: object, *, seed: int = 0) -> list[Suspect]:
    """Score every label of anything that `load_dataset` takes, most suspect first."""
    from labpoison_core import NodeDataset, load_dataset

    data = load_dataset(dataset)
    if not isinstance(data, NodeDataset):
        raise LabpoisonError(f"{data.name} is not a node classification dataset.")
    nodes, names = np.flatnonzero(data.labels >= 0), data.class_names
    view = DefenderView(
        graph=data.graph,
        num_classes=data.num_classes,
        train_nodes=nodes,
        train_labels=data.labels[nodes],
        prepared=Sift.prepare(data.graph, data.num_classes, np.random.default_rng(seed)),
    )
    found = Sift().suspicion(view)
    ranked = [
        Suspect(str(data.node_ids[node]), names[data.labels[node]], float(score), names[other])
        for node, score, other in zip(nodes, found.scores, found.suggested, strict=True)
    ]
    return sorted(ranked, key=lambda suspect: -suspect.score)
