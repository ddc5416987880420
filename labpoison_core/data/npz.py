"""Read the .npz layout of the citation benchmarks."""

from pathlib import Path
from typing import Any

import numpy as np
from numpy.lib.npyio import NpzFile
from scipy import sparse

from labpoison_core.data.nodes import NodeDataset
from labpoison_core.errors import DataError, describe


def read_npz(path: Path, name: str | None = None) -> NodeDataset:
    """Read ``labels``, the matrix ``adj`` and, if there, ``attr`` and ``class_names``.

    A matrix is stored as ``adj_data``, ``adj_indices``, ``adj_indptr`` and ``adj_shape``, as
    ``adj_matrix.data`` and so on, or whole as ``adj_matrix``. The heterophily benchmarks'
    ``edges``, ``node_labels`` and ``node_features`` are read too. No pickle is ever loaded.
    """
    try:
        with path.open("rb") as file, NpzFile(file, allow_pickle=False) as arrays:
            if "edges" in arrays and "node_labels" in arrays:
                return _from_edges(name or str(path), arrays)
            adjacency = _matrix(arrays, "adj")
            if adjacency is None or "labels" not in arrays:
                raise DataError(
                    f"{path} needs the arrays adj_data, adj_indices, adj_indptr, adj_shape and "
                    "labels, or edges and node_labels, but holds: "
                    f"{', '.join(arrays) or 'nothing'}."
                )
            return NodeDataset.from_arrays(
                name or str(path),
                adjacency,
                arrays["labels"],
                features=_matrix(arrays, "attr"),
                class_names=_class_names(arrays),
            )
    except DataError:
        raise
    except Exception as error:  # Zip, zlib, NumPy and SciPy each report damage in several ways.
        raise DataError(f"{path} is damaged or not a graph in .npz ({describe(error)}).") from None


def _from_edges(name: str, arrays: NpzFile[Any]) -> NodeDataset:
    edges, labels = arrays["edges"], arrays["node_labels"]
    if edges.ndim != 2 or edges.shape[1] != 2 or edges.dtype.kind not in "iu":
        raise DataError(f"{name}: 'edges' needs two node numbers a row, not {edges.shape}.")
    adjacency = sparse.coo_array((np.ones(len(edges)), tuple(edges.T)), shape=(len(labels),) * 2)
    return NodeDataset.from_arrays(name, adjacency, labels, features=arrays.get("node_features"))


def _matrix(arrays: NpzFile[Any], stem: str) -> Any:
    for prefix in (f"{stem}_", f"{stem}_matrix."):
        keys = [prefix + part for part in ("data", "indices", "indptr", "shape")]
        missing = [key for key in keys if key not in arrays]
        if not missing:
            data, indices, indptr, shape = (arrays[key] for key in keys)
            matrix = sparse.csr_array((data, indices, indptr), shape=tuple(shape))
            matrix.check_format(full_check=True)
            return matrix
        if missing != keys:
            raise ValueError(f"{missing[0]} is missing")
    return arrays.get(f"{stem}_matrix")


def _class_names(arrays: NpzFile[Any]) -> list[str] | None:
    try:
        return [str(name) for name in arrays["class_names"].astype(str)]
    except (KeyError, ValueError):  # Absent or pickled: the classes go by their numbers.
        return None
