"""How often neighbours agree, after poisoning."""

import numpy as np

from labpoison_core import Report, Row
from labpoison_core.arrays import Arrays, Ints


def poisoned_labels(report: Report, row: Row, data: Arrays) -> Ints:
    labels = data["labels"].copy()
    if "poison" in row.jobs:
        flips = report.arrays(row, "poison")
        labels[flips["nodes"]] = flips["labels"]
    return labels


def homophily(data: Arrays, labels: Ints) -> tuple[float, float]:
    """Return the share of edges within a class, and the mean of that share over nodes.

    Only edges between labelled nodes count, and only nodes that have such an edge.
    """
    near = np.repeat(np.arange(len(labels)), np.diff(data["adj_indptr"]))
    far = data["adj_indices"]
    known = (labels[near] >= 0) & (labels[far] >= 0)
    if not known.any():
        return np.nan, np.nan
    near, agree = near[known], (labels[near] == labels[far])[known]
    degree = np.bincount(near)
    return float(agree.mean()), float(
        (np.bincount(near, agree)[degree > 0] / degree[degree > 0]).mean()
    )


def mean_homophily(report: Report, rows: list[Row], data: Arrays) -> tuple[float, float]:
    edge, node = np.mean([homophily(data, poisoned_labels(report, r, data)) for r in rows], axis=0)
    return float(edge), float(node)
