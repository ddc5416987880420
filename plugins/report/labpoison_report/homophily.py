"""Edge and node homophily of poisoned labels."""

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
    source = np.repeat(np.arange(len(labels)), np.diff(data["adj_indptr"]))
    target = data["adj_indices"]
    known = (labels[source] >= 0) & (labels[target] >= 0)
    if not known.any():
        return np.nan, np.nan
    source, agree = source[known], (labels[source] == labels[target])[known]
    degree = np.bincount(source)
    return float(agree.mean()), float(
        (np.bincount(source, agree)[degree > 0] / degree[degree > 0]).mean()
    )


def mean_homophily(report: Report, rows: list[Row], data: Arrays) -> tuple[float, float]:
    edge, node = np.mean([homophily(data, poisoned_labels(report, r, data)) for r in rows], axis=0)
    return float(edge), float(node)
