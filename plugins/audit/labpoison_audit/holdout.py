"""Split the user's labels into training, validation, test and trusted labels."""

import csv
from collections.abc import Iterable
from os import PathLike
from pathlib import Path

import numpy as np

from labpoison_core import DataError, NodeDataset
from labpoison_core.arrays import Ints
from labpoison_core.contracts import draw_stratified
from labpoison_core.data import TEST, TRAIN, TRUSTED, VALIDATION, as_text

TEST_SHARE, VALIDATION_SHARE = 0.25, 0.2  # Of the untrusted labels, and of the remainder.
MIN_LABELS = 20
_HEADERS = ("node", "nodes", "id", "ids", "node_id", "trusted")


def find_trusted(dataset: NodeDataset, trusted: object) -> Ints:
    """Return the indices of the nodes given as ids, or in files with one id per line."""
    row_of = {str(node): row for row, node in enumerate(dataset.node_ids)}
    row_of = {str(as_text(node)): row for node, row in row_of.items()} | row_of
    is_several = isinstance(trusted, Iterable) and not isinstance(trusted, str)
    rows = []
    for item in trusted if is_several else [trusted]:  # type: ignore[attr-defined]
        is_file = isinstance(item, PathLike) or (
            str(item) not in row_of and Path(str(item)).is_file()
        )
        for place, node in (
            _lines(Path(item), row_of) if is_file else [("Trusted nodes", str(item))]
        ):
            if node not in row_of or dataset.labels[row_of[node]] < 0:
                raise DataError(
                    f"{place}: '{node}' is neither a file nor a labelled node of {dataset.name}. "
                    "Give node ids as they appear in the data, or a file with one id per line."
                )
            rows.append(row_of[node])
    return np.unique(np.array(rows, np.intp))


def _lines(path: Path, known: dict[str, int]) -> list[tuple[str, str]]:
    try:
        rows = csv.reader(path.read_text("utf-8-sig").splitlines())
        cells = [(number, row[0].strip()) for number, row in enumerate(rows, 1) if any(row)]
    except (ValueError, csv.Error) as error:
        raise DataError(f"Cannot read {path}: {error}. Use UTF-8, with one id per line.") from None
    if cells and cells[0][1] not in known and cells[0][1].lower() in _HEADERS:
        del cells[0]
    return [(f"{path}, line {number}", node) for number, node in cells if node]


def has_own_test(dataset: NodeDataset) -> bool:
    return dataset.roles is not None and bool(
        (dataset.roles[..., dataset.labels >= 0] == TEST).any()
    )


def draw_roles(dataset: NodeDataset, trusted: Ints, splits: int, seed: int) -> Ints:
    """Return each node's role; shape (splits, num_nodes). A dataset's own test set is kept."""
    labels, roles = dataset.labels, np.zeros((splits, dataset.size), np.intp)
    exposed = np.setdiff1d(np.flatnonzero(labels >= 0), trusted)
    if dataset.roles is not None and has_own_test(dataset):
        roles[:] = np.atleast_2d(dataset.roles)[0] * (labels >= 0)
        exposed = exposed[roles[0, exposed] != TEST]
        if (roles == TRAIN).any():
            exposed = exposed[roles[0, exposed] > 0]
    if len(exposed) < MIN_LABELS:
        kind = "untrusted labels" if len(trusted) else "labels"
        raise DataError(
            f"{dataset.name} has {len(exposed)} {kind}, too few "
            f"to train on and hold some out. Label at least {MIN_LABELS} nodes."
        )
    for split, row in enumerate(roles):
        rng = np.random.default_rng([abs(seed), split])
        row[exposed[row[exposed] == 0]] = TRAIN
        if not (row == TEST).any():
            row[draw_share(exposed, labels, TEST_SHARE, rng)] = TEST
        row[trusted[row[trusted] != TEST]] = TRUSTED
        if not (row == VALIDATION).any():
            row[draw_share(np.flatnonzero(row == TRAIN), labels, VALIDATION_SHARE, rng)] = (
                VALIDATION
            )
    return roles


def draw_share(nodes: Ints, labels: Ints, share: float, rng: np.random.Generator) -> Ints:
    return nodes[draw_stratified(labels[nodes], round(share * len(nodes)), rng)]
