import itertools
from dataclasses import asdict, replace
from functools import partial
from pathlib import Path

import numpy as np
import torch

from labpoison_core import GCN, DefenderView, Field, evaluate
from labpoison_core.node import attacker_view, draw_split
from labpoison_core.study import Sampling

ROOT = Path(__file__).parent.parent
SMALL = "demo:nodes=120,classes=3,features=30"
BRIEF = {"defense": "gcn:epochs=15", "splits": 2, "trials": 2, "folds": 2, "jobs": 1}
ONCE = {"splits": 1, "trials": 1, "folds": 1, "jobs": 1}
BRIEF_OPTIONS = " ".join(f"--{key} {value}" for key, value in BRIEF.items())


def split_of(dataset, labeled=None):
    return draw_split(dataset, Sampling(0, 0, labeled))


def attack_view(dataset, labeled=None):
    view = attacker_view(dataset, split_of(dataset, labeled), "full", np.random.default_rng(0))
    return replace(view, victim=GCN())


def defense_view(dataset, **extra):
    labeled = split_of(dataset).labeled
    return DefenderView(
        graph=dataset.graph,
        num_classes=dataset.num_classes,
        train_nodes=labeled[::2],
        train_labels=dataset.labels[labeled[::2]],
        validation_nodes=labeled[1::2],
        validation_labels=dataset.labels[labeled[1::2]],
        **extra,
    )


def with_other_test_labels(dataset):
    labels, test = dataset.labels.copy(), split_of(dataset).test
    labels[test] = (labels[test] + 1) % dataset.num_classes
    return replace(dataset, labels=labels)


def count_jobs(dataset, **options):
    totals = []
    report = evaluate(dataset, progress=lambda _, total: totals.append(total), **BRIEF | options)
    return totals[0], report


def untimed(report):
    return [asdict(replace(row, attack_seconds=0, defense_seconds=0)) for row in report.rows]


def pyg_inputs(graph):
    edges = torch.tensor(np.stack(graph.adjacency.nonzero()), dtype=torch.long)
    return torch.tensor(graph.features.toarray(), dtype=torch.float64), edges


def assert_same_function(ours, theirs, pairs, graph, nodes, tolerance=None):
    """Tie each pair (our weight, theirs, stored transposed?); compare outputs and gradients."""
    assert len(pairs) == len(list(ours.parameters())) == len(list(theirs.parameters()))
    close = partial(torch.testing.assert_close, rtol=tolerance, atol=tolerance)
    ours.double().eval()
    theirs.double().eval()

    def as_ours(tensor, mine, transposed):
        return (tensor.T if transposed else tensor).reshape(mine.shape)

    with torch.no_grad():
        for mine, other, transposed in pairs:
            mine.copy_(as_ours(other.normal_(std=0.3), mine, transposed))
    got = ours(Field(graph, nodes, dtype=torch.float64))
    expected = theirs(*pyg_inputs(graph))[nodes]
    close(got, expected)
    direction = torch.randn_like(got)
    got.backward(direction)
    expected.backward(direction)
    for mine, other, transposed in pairs:
        if mine.grad is not None or other.grad is not None:
            close(mine.grad, as_ours(other.grad, mine, transposed))


def conv_pairs(ours, theirs):
    return [(ours.weight, theirs.lin.weight, True), (ours.bias, theirs.bias, False)]


def arrays_of(dataset, separator="_"):
    arrays = {"labels": dataset.labels}
    for stem, matrix in (("adj", dataset.graph.adjacency), ("attr", dataset.graph.features)):
        for part in ("data", "indices", "indptr", "shape"):
            arrays[stem + separator + part] = np.array(getattr(matrix, part))
    return arrays


def labellings(clean, classes, flips):
    for rows in map(list, itertools.combinations(range(len(clean)), flips)):
        for shifts in itertools.product(range(1, classes), repeat=flips):
            labels = clean.copy()
            labels[rows] = (labels[rows] + shifts) % classes
            yield labels
