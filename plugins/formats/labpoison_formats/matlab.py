"""A graph in a MATLAB file, whose variables take the place of columns."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from scipy import io, sparse

from labpoison_core import DataError, NodeDataset
from labpoison_core.data import ColumnRole, ReadOptions, find_split
from labpoison_core.errors import describe, suggest
from labpoison_formats.files import check_size

MAX_BYTES = 2**31
_NAMES = {
    "edges": ("network", "a", "adj", "adjacency", "homo", "net", "w"),
    "label": ("label", "labels", "y", "gnd", "group", "class"),
    "feature": ("attributes", "features", "feature", "x", "fea", "attrb"),
}


def read_mat(path: Path, reading: ReadOptions) -> NodeDataset:
    """Read an adjacency matrix, labels and features. A node's id is its row number, from 0."""
    reading.allow("label_column feature_column ignore_column", "a MATLAB file")
    check_size(path, MAX_BYTES)
    try:
        stored = io.loadmat(path, spmatrix=False)
    except Exception as error:  # SciPy reports damage, and version 7.3, in several ways.
        raise DataError(f"Cannot read {path} ({describe(error)}). Save it with -v7.") from None
    arrays = {key: x for key, x in stored.items() if not key.startswith("__")}
    declared = [*reading.feature_column, *filter(None, [reading.label_column])]
    if name := min({*declared, *reading.ignore_column} - arrays.keys(), default=None):
        raise DataError(f"{path} has no variable '{name}'. {suggest(name, arrays)}")
    free = [name for name in arrays if name not in (*declared, *reading.ignore_column)]

    def conventional(role: str, among: list[str]) -> list[str]:
        return [name for usual in _NAMES[role] for name in among if name.lower() == usual][:1]

    square = [name for name in free if len(set(arrays[name].shape)) == 1 < arrays[name].shape[0]]
    roles = {
        "edges": conventional("edges", square) or square,
        "label": [reading.label_column] if reading.label_column else conventional("label", free),
        "feature": [*conventional("feature", free), *reading.feature_column],
    }
    for role, remedy in (("edges", "--ignore-column the others"), ("label", "--label-column")):
        if len(roles[role]) != 1:
            shapes = ", ".join(f"{name} {array.shape}" for name, array in arrays.items())
            what = "adjacency matrix" if role == "edges" else "labels"
            raise DataError(
                f"{path}: which variable is the {what}? Give {remedy}. It has {shapes}."
            )
    adjacency = arrays[roles["edges"][0]]
    size = adjacency.shape[0]
    blocks = [
        sparse.csr_array(_by_node(path, name, arrays[name], size)) for name in roles["feature"]
    ]
    masks: list[str] = []

    def mask(name: str) -> Any:
        if name in free and name.endswith(("mask", "masks")):  # Indices could count from 0 or 1.
            masks.append(name)
            return np.squeeze(arrays[name])
        return None

    dataset = NodeDataset.from_arrays(
        str(path),
        adjacency,
        _labels(path, roles["label"][0], arrays[roles["label"][0]], size),
        features=sparse.hstack(blocks) if blocks else None,
        split=find_split(mask),
        **reading.edge_rules,
    )
    role_of = {name: role for role, names in (roles | {"split": masks}).items() for name in names}
    columns = [ColumnRole("nodes", str(path), x, role_of.get(x, "ignored")) for x in arrays]
    dataset = replace(dataset, columns=tuple(columns))
    unread = [name for name in free if name not in role_of]
    return dataset.omitting(f"not read: {', '.join(unread)}") if unread else dataset


def _by_node(path: Path, name: str, array: Any, size: int) -> Any:
    if size not in array.shape or array.ndim != 2 or array.dtype.kind not in "biuf":
        raise DataError(f"{path}: '{name}' {array.shape} is not numbers for each of {size} nodes.")
    return array if array.shape[0] == size else array.T


def _labels(path: Path, name: str, array: Any, size: int) -> Any:
    """Read a number or a name for each node, or a column of marks for each class."""
    if array.dtype.kind in "OU":
        return [str(np.squeeze(cell)).strip() if np.size(cell) else None for cell in array.ravel()]
    marks: Any = sparse.csr_array(_by_node(path, name, array, size))
    if marks.shape[1] == 1:
        values = marks.toarray().astype(float)
        return values.astype(int).astype(str) if set(values.flat) == {-1, 1} else values
    if (counts := (marks != 0).sum(axis=1)).max() > 1:
        raise DataError(
            f"{path}: '{name}' gives {(counts > 1).sum()} nodes several classes or values. Each "
            "node needs at most one class."
        )
    return np.where(counts > 0, marks.argmax(axis=1), -1)
