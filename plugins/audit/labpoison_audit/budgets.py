"""Budgets that suit the sizes of the classes."""

import numpy as np

from labpoison_core import NodeDataset
from labpoison_core.study import Budget

LADDER = [f"{step * 10.0**power:.4g}%" for power in range(1, -4, -1) for step in (1, 0.5, 0.2)]
STEPS = 4
FEW_CLASSES = 4


def rare_class(dataset: NodeDataset, positive: int | None) -> int | None:
    """Return the class that the audit watches: the positive one, or the smallest of a few."""
    if positive is not None or dataset.num_classes > FEW_CLASSES:
        return positive
    counts = np.array(list(dataset.class_counts.values()))
    return int(np.where(counts > 0, counts, counts.sum()).argmin())


def largest_share(dataset: NodeDataset, positive: int | None) -> float:
    """Return half the share of the rare class or, without one, of all but the largest class."""
    counts, rare = list(dataset.class_counts.values()), rare_class(dataset, positive)
    return (sum(counts) - max(counts) if rare is None else counts[rare]) / sum(counts) / 2


def default_budgets(dataset: NodeDataset, positive: int | None) -> list[Budget]:
    """Return four budgets in ascending order: 1, 2, 5 and 10%, or less if a class is rare."""
    ladder = [Budget.share(text) for text in LADDER]
    most = max(largest_share(dataset, positive), ladder[-STEPS].amount)
    return [budget for budget in ladder if budget.amount <= most][:STEPS][::-1]
