"""Rank a dataset's labels by how likely they are to be wrong."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, Protocol

import numpy as np

from labpoison_core import DefenderView, LabpoisonError
from labpoison_core.contracts import prepare_view
from labpoison_defenses.sift import Sift

if TYPE_CHECKING:
    from labpoison_core import NodeDataset
    from labpoison_defenses.sift.suspicion import Suspicion


class ScoresSuspicion(Protocol):
    """A defence that can estimate how likely each label is to be wrong."""

    def suspicion(self, view: DefenderView) -> Suspicion:
        """Score every training label.

        Parameters
        ----------
        view
            The labels to score. Its ``prepared`` holds the result of the defence's ``prepare``.

        Returns
        -------
        Suspicion
            ``scores`` and ``suggested`` classes, both of shape (n_train,).
        """


@dataclass(frozen=True)
class Suspect:
    """A label that may be wrong, in the dataset's own ids and class names.

    Attributes
    ----------
    node, label
        The node and its label.
    suggested
        The most likely other class.
    score
        The estimated probability that the label is wrong.
    evidence
        What its neighbours and the single opinions say, and who gave the label.
    """

    node: str
    label: str
    suggested: str
    score: float
    evidence: str = ""


def suspects(dataset: object, *, seed: int = 0) -> list[Suspect]:
    """Score every label of a dataset with `Sift`, and return the most suspicious first.

    Parameters
    ----------
    dataset
        Anything that `load_dataset` takes.
    seed
        The seed of the embedding.

    Returns
    -------
    list of Suspect
        One for each labelled node, by descending score.

    Examples
    --------
    >>> ranked = suspects("demo:nodes=200")
    >>> len(ranked), ranked[0].score >= ranked[1].score
    (200, True)
    """
    from labpoison_core import NodeDataset, load_dataset

    data, sift = load_dataset(dataset), Sift()
    if not isinstance(data, NodeDataset):
        raise LabpoisonError(f"{data.name} is not a node classification dataset.")
    view = prepare_view(sift, DefenderView.of_all_labels(data), np.random.default_rng(seed))
    return rank_suspects(sift, data, view)


def rank_suspects(scorer: ScoresSuspicion, data: NodeDataset, view: DefenderView) -> list[Suspect]:
    """Rank the training labels of a view by how likely they are to be wrong.

    Parameters
    ----------
    scorer
        A defence that scores labels, such as `Sift`.
    data
        The dataset of `view`, which gives the node ids and class names.
    view
        The labels to score. Its ``prepared`` must hold the result of the scorer's ``prepare``.

    Returns
    -------
    list of Suspect
        One for each training node that is not in ``view.trusted``, by descending score.
    """
    return list_suspects(scorer.suspicion(view), data, view)


def list_suspects(found: Suspicion, data: NodeDataset, view: DefenderView) -> list[Suspect]:
    """Do as `rank_suspects`, given the scores `found` of the labels of a `view` of `data`."""
    names, nodes, labels = data.class_names, view.train_nodes, view.train_labels
    links = view.graph.adjacency[nodes][:, nodes]
    owners, others = links.nonzero()
    alike = np.bincount(owners, labels[others] == found.suggested[owners], len(nodes)).astype(int)
    linked = np.bincount(owners, minlength=len(nodes))

    def evidence(row: int) -> str:
        other = found.suggested[row]
        votes = f"{alike[row]} of {linked[row]} labelled neighbours are {names[other]}"
        parts = [votes if linked[row] else "no labelled neighbour"]
        opinions = getattr(found, "evidence", {}).items()
        parts += [f"{name} say {shares[row, other]:.0%}" for name, shares in opinions]
        source = "" if data.annotators is None else data.annotators[nodes[row]]
        return "; ".join([*parts, f"labelled by {source}"] if source else parts)

    order = np.argsort(-found.scores, kind="stable")
    return [
        Suspect(
            str(data.node_ids[nodes[row]]),
            names[labels[row]],
            names[found.suggested[row]],
            float(found.scores[row]),
            evidence(row),
        )
        for row in order[~np.isin(nodes[order], view.trusted)]
    ]
