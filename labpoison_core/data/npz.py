"""Read the .npz layout of the citation benchmarks."""

import math
import re
from pathlib import Path
from typing import Any

import numpy as np
from numpy.lib.npyio import NpzFile
from scipy import sparse

from labpoison_core.data.checks import check_limit
from labpoison_core.data.masks import MASK_NAMES, find_split
from labpoison_core.data.nodes import NodeDataset
from labpoison_core.errors import DataError, describe

MAX_BYTES = 2**33  # Of all the arrays, unpacked.
_READ = "|".join(
    [
        r"(adj|attr)_(matrix|(matrix\.)?(data|indices|indptr|shape))",
        "labels|class_names|edges|node_labels|node_features",
        *(name for names in MASK_NAMES for name in names),
    ]
)


def read_npz(path: Path, name: str | None = None, **edge_rules: Any) -> NodeDataset:
    """Read either layout of docs/own-data.md; a benchmark has a `name`. No pickle is loaded."""
    try:
        with path.open("rb") as file, NpzFile(file, allow_pickle=False) as arrays:
            _check_declared_sizes(path, arrays)
            dataset = NodeDataset.from_arrays(
                name or str(path), split=find_split(arrays.get), **_graph(path, arrays) | edge_rules
            )
            unread = [key for key in arrays if not re.fullmatch(_READ, key)]
    except DataError:
        raise
    except Exception as error:  # Zip, zlib, NumPy and SciPy each report damage in several ways.
        raise DataError(f"{path} is damaged or not a graph in .npz ({describe(error)}).") from None
    return dataset.omitting(f"not read: {', '.join(unread)}") if unread and not name else dataset


def _check_declared_sizes(path: Path, arrays: NpzFile[Any]) -> None:
    """Read only the headers: a small file can declare an array that fills the memory."""
    total, npy = 0, np.lib.format
    assert arrays.zip
    for member in (member for member in arrays.zip.namelist() if member.endswith(".npy")):
        with arrays.zip.open(member) as file:
            is_first = npy.read_magic(file) == (1, 0)
            read = npy.read_array_header_1_0 if is_first else npy.read_array_header_2_0
            shape, _, kind = read(file)
        total += math.prod(shape) * max(kind.itemsize, 4)
        if total > MAX_BYTES:
            raise DataError(
                f"{path}: with {member} of shape {shape} it passes the limit of "
                f"{MAX_BYTES >> 30} GiB. Store large matrices sparsely."
            )


def _graph(path: Path, arrays: NpzFile[Any]) -> dict[str, Any]:
    if "edges" in arrays and "node_labels" in arrays:
        edges, labels = arrays["edges"], arrays["node_labels"]
        if edges.ndim != 2 or edges.shape[1] != 2 or edges.dtype.kind not in "iu":
            raise DataError(f"{path}: 'edges' needs two node numbers a row, not {edges.shape}.")
        adjacency = sparse.coo_array(
            (np.ones(len(edges), bool), tuple(edges.T)), (len(labels),) * 2
        )
        return {"adjacency": adjacency, "labels": labels, "features": arrays.get("node_features")}
    if (adjacency := _matrix(path, arrays, "adj")) is None or "labels" not in arrays:
        raise DataError(
            f"{path} needs the arrays adj_data, adj_indices, adj_indptr, adj_shape and labels, or "
            f"edges and node_labels, but holds: {', '.join(arrays) or 'nothing'}."
        )
    return {
        "adjacency": adjacency,
        "labels": arrays["labels"],
        "features": _matrix(path, arrays, "attr"),
        "class_names": _class_names(arrays),
    }


def _matrix(path: Path, arrays: NpzFile[Any], stem: str) -> Any:
    for prefix in (f"{stem}_", f"{stem}_matrix."):
        keys = [prefix + part for part in ("data", "indices", "indptr", "shape")]
        missing = [key for key in keys if key not in arrays]
        if not missing:
            data, indices, indptr, shape = (arrays[key] for key in keys)
            check_limit(path, "nodes", int(shape[0]))
            matrix = sparse.csr_array((data, indices, indptr), shape=tuple(shape))
            matrix.check_format(full_check=True)
            return matrix
        if missing != keys:
            raise ValueError(f"{missing[0]} is missing")
    return arrays.get(f"{stem}_matrix")


def _class_names(arrays: NpzFile[Any]) -> list[str] | None:
    try:
        return [str(name) for name in arrays["class_names"].astype(str)]
    except KeyError, ValueError:  # Absent or pickled: the classes go by their numbers.
        return None
