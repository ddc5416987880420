"""Turn raw arrays into the parts of a dataset, or say what is wrong with them."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from labpoison_core.arrays import Ints
from labpoison_core.data.graph import Sparse, identity, simple_graph
from labpoison_core.errors import DataError

LIMITS = {"nodes": 50_000_000, "edges": 500_000_000, "features": 5_000_000, "classes": 10_000}


def check_limit(name: object, what: str, count: int) -> None:
    if count > LIMITS[what]:
        raise DataError(f"{name} has {count:,} {what}, and the limit is {LIMITS[what]:,}.")


def encode_edges(
    name: str, adjacency: Any, directed: bool, weighted: bool
) -> tuple[Sparse, tuple[str, ...], int]:
    """Return the adjacency matrix of a `Graph`, what was changed, and the edges of weight 0."""
    edges = sparse.coo_array(adjacency)
    size = edges.shape[0]
    if edges.shape != (size, size):
        raise DataError(f"{name}: the adjacency matrix is {edges.shape}, not square.")
    check_limit(name, "nodes", size)
    check_limit(name, "edges", edges.nnz)
    if not (np.isfinite(edges.data) & (edges.data >= 0)).all():
        raise DataError(f"{name}: an edge has a negative or non-finite weight.")
    loops = int(np.count_nonzero(edges.data[edges.row == edges.col]))
    kept = (edges.row != edges.col) & (edges.data > 0)
    sources, targets, weights = edges.row[kept], edges.col[kept], edges.data[kept]
    vary = bool(len(weights)) and weights.min() < weights.max()
    simple = simple_graph(sources, targets, size, None, directed=True)
    repeats = len(sources) - simple.nnz
    is_weighted = weighted and (vary or (repeats > 0 and weights.dtype != bool))
    distinct = simple.nnz
    if is_weighted or not directed:
        simple = simple_graph(sources, targets, size, weights if is_weighted else None, directed)
    notes = {
        "directed": directed,
        "made undirected": simple.nnz > distinct,
        f"{loops} self-loops dropped": loops > 0,
        f"{repeats} repeated edges {'added up' if is_weighted else 'counted once'}": repeats > 0,
        "edge weights scaled to mean 1": is_weighted,
        "edge weights ignored": vary and not weighted,
    }
    zeros = int(np.count_nonzero(edges.data == 0))
    return simple, tuple(note for note, applies in notes.items() if applies), zeros


def encode_labels(
    name: str, labels: NDArray[Any], size: int, class_names: Sequence[str] | None
) -> tuple[Ints, tuple[str, ...]]:
    if labels.shape not in ((size,), (size, 1)):
        raise DataError(f"{name}: {size} nodes need one label each, not an array {labels.shape}.")
    labels = labels.ravel()
    if labels.dtype.kind == "O":  # As in a list or a pandas column with gaps.
        gaps = [label is None or str(label) in ("nan", "<NA>", "NaT") for label in labels]
        is_named = any(isinstance(label, str) for label in labels)
        labels = np.where(gaps, "" if is_named else -1, labels).astype(str if is_named else float)
    if labels.dtype.kind in "biuf":
        known = np.nan_to_num(labels.astype(float), nan=-1) >= 0
        if not np.isfinite(labels[known]).all() or (labels[known] % 1).any():
            raise DataError(f"{name}: the labels are not whole numbers. Bin them into classes.")
        values = labels[known].astype(np.intp)
    else:
        known = labels.astype(str) != ""
        values, class_names = labels[known].astype(str), None
    present, codes = np.unique(values, return_inverse=True)
    if len(present) < 2:
        raise DataError(f"{name}: the labels hold {len(present)} class; at least 2 are needed.")
    check_limit(name, "classes", len(present))
    if class_names is not None and present[-1] >= len(class_names):
        raise DataError(f"{name}: label {present[-1]} has no entry among the class names.")
    classes = np.full(size, -1)
    classes[known] = codes
    return classes, tuple(str(c if class_names is None else class_names[c]) for c in present)


def _compressed(features: Any) -> Sparse:
    """Return a float32 copy in CSR form; from dense rows, several times as fast as SciPy."""
    if sparse.issparse(features) or np.ndim(features) != 2:
        return sparse.csr_array(features, dtype=np.float32, copy=True)
    dense = np.asarray(features, np.float32)
    filled, index = dense != 0, np.int32 if dense.size < 2**31 else np.int64
    columns = np.broadcast_to(np.arange(dense.shape[1], dtype=index), dense.shape)[filled]
    offsets = np.cumsum(np.r_[0, filled.sum(1)], dtype=index)
    return sparse.csr_array((dense[filled], columns, offsets), dense.shape)


def encode_features(name: str, features: Any, size: int) -> Any:
    if features is None:
        return identity(size)
    matrix = _compressed(features)
    if matrix.ndim != 2 or matrix.shape[0] != size or not matrix.shape[1]:
        raise DataError(f"{name}: {size} nodes need a row of features each, not {matrix.shape}.")
    check_limit(name, "features", matrix.shape[1])
    if len(bad := np.flatnonzero(~np.isfinite(matrix.data))):
        node = np.searchsorted(matrix.indptr, bad[0], side="right") - 1
        raise DataError(f"{name}: node {node} has a NaN or infinite feature. Fill it in.")
    matrix.sum_duplicates()
    matrix.eliminate_zeros()
    return matrix
