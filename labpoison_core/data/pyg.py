"""Read a PyTorch Geometric ``Data`` or ``HeteroData`` object."""

from typing import Any

import numpy as np
from scipy import sparse

from labpoison_core.data.masks import MASK_NAMES, find_split
from labpoison_core.data.nodes import NodeDataset
from labpoison_core.errors import DataError

_WEIGHTS = ("edge_weight", "weight", "edge_attr")


def is_pyg_graph(source: object) -> bool:
    """Return whether `source` is a PyG graph or dataset, without importing PyG."""
    is_pygs = any(kind.__module__.startswith("torch_geometric.") for kind in type(source).__mro__)
    return is_pygs or hasattr(source, "edge_index")


def from_pyg(data: Any, name: str = "data", **edge_rules: Any) -> NodeDataset:
    """Read a PyTorch Geometric graph. Whatever it holds that is not used gets a warning.

    Parameters
    ----------
    data
        A ``Data``, a ``HeteroData`` with labels on one node type, or a dataset of one graph. It
        needs ``y``, and ``edge_index`` or ``adj_t``. ``x``, the edges' weights and the masks of a
        split are used if present. Tensors and NumPy arrays are both accepted.
    name
        What results and error messages call it.
    **edge_rules
        ``directed`` and ``weighted``, as for `NodeDataset.from_arrays`.
    """
    if hasattr(type(data), "index_select"):  # A PyG dataset.
        if len(data) != 1:
            raise DataError(f"{name} holds {len(data)} graphs; node classification takes one.")
        data = data[0]
    unread: list[str] = []
    is_hetero = hasattr(data, "node_types")
    nodes, relations = _labeled_type(data, name, unread) if is_hetero else (data, [data])
    if getattr(nodes, "y", None) is None:
        raise DataError(f"{name}: a PyG graph needs its labels in y.")
    labels, features = _array(nodes.y), getattr(nodes, "x", None)
    is_counted = features is not None or "num_nodes" in getattr(nodes, "keys", list)()
    size = int(nodes.num_nodes) if is_counted else len(labels)
    weighted = edge_rules.get("weighted", True)
    edges = [_edges(each, size, name, weighted, unread) for each in relations]
    sources, targets, weights = map(np.concatenate, zip(*edges, strict=True))
    dataset = NodeDataset.from_arrays(
        name,
        sparse.coo_array((weights, (sources, targets)), shape=(size, size)),
        labels,
        features=None if features is None else _array(features),
        split=find_split(lambda key: _array(getattr(nodes, key, None))),
        **edge_rules,
    )
    read = {"x", "y", "edge_index", "adj_t", *_WEIGHTS, *(x for names in MASK_NAMES for x in names)}
    others = (key for key in getattr(nodes, "keys", list)() if key not in read)
    if others_of_nodes := [
        key for key in others if getattr(nodes[key], "shape", ())[:1] == (size,)
    ]:
        unread.append(f"not read: {', '.join(sorted(others_of_nodes))}. Features belong in x")
    return dataset.omitting(*unread)


def _labeled_type(data: Any, name: str, unread: list[str]) -> tuple[Any, list[Any]]:
    """Return the nodes of a ``HeteroData`` that have labels, and the relations among them."""
    labeled = [kind for kind in data.node_types if "y" in data[kind]]
    if len(labeled) != 1:
        raise DataError(
            f"{name}: exactly one node type must have labels in y, and {len(labeled)} do"
            + (f": {', '.join(labeled)}. Delete the others' y." if labeled else ".")
        )
    inner = [relation for relation in data.edge_types if {relation[0], relation[2]} == {*labeled}]
    if not inner:
        raise DataError(
            f"{name} has no edges between nodes of the type '{labeled[0]}'. Add some, with PyG's "
            "AddMetaPaths say, or merge the types with to_homogeneous()."
        )
    if others := [kind for kind in data.node_types if kind not in labeled]:
        unread.append(f"other types of node, and their edges, are not read: {', '.join(others)}")
    return data[labeled[0]], [data[relation] for relation in inner]


def _edges(
    store: Any, size: int, name: str, weighted: bool, unread: list[str]
) -> tuple[Any, Any, Any]:
    """Return the sources, targets and weights of the edges."""
    if getattr(store, "edge_index", None) is None:
        if getattr(store, "adj_t", None) is None:
            raise DataError(f"{name}: a PyG graph needs its edges in edge_index or adj_t.")
        is_extension = hasattr(store.adj_t, "to_scipy")  # A SparseTensor of torch-sparse.
        matrix = sparse.coo_array(store.adj_t.to_scipy() if is_extension else _array(store.adj_t))
        if matrix.shape != (size, size):
            raise DataError(f"{name}: adj_t has the shape {matrix.shape}, for {size} nodes.")
        return matrix.col, matrix.row, matrix.data
    ends = _array(store.edge_index)
    if ends.ndim != 2 or 2 not in ends.shape or ends.dtype.kind not in "iu":
        raise DataError(
            f"{name}: edge_index must hold integers in the shape (2, edges), not {ends.dtype} in "
            f"{ends.shape}."
        )
    sources, targets = ends if len(ends) == 2 else ends.T
    if ends.size and not 0 <= ends.min() <= ends.max() < size:
        raise DataError(f"{name}: edge_index names a node outside 0 to {size - 1}.")
    weights = _weights(store, len(sources), name, unread) if weighted else None
    return sources, targets, np.ones(len(sources), bool) if weights is None else weights


def _weights(store: Any, count: int, name: str, unread: list[str]) -> Any:
    """``edge_attr`` may hold types or signs, so it counts only as one positive real an edge."""
    found = None
    for key in (key for key in _WEIGHTS if getattr(store, key, None) is not None):
        values = _array(getattr(store, key))
        is_one_each = values.shape in ((count,), (count, 1))
        if key == "edge_weight" and not is_one_each:
            raise DataError(f"{name}: edge_weight has the shape {values.shape}, for {count} edges.")
        is_meant = key != "edge_attr" or (values.dtype.kind == "f" and (values > 0).all())
        if found is None and is_one_each and is_meant:
            found = values.ravel()
        else:
            unread.append(f"{key} is not read. Weights belong in edge_weight")
    return found


def _array(value: Any) -> Any:
    if sparse.issparse(value) or not hasattr(value, "is_sparse"):
        return value if sparse.issparse(value) else np.asarray(value)
    if not (value.is_sparse or value.is_sparse_csr):
        return (value.float() if "bfloat" in str(value.dtype) else value).numpy(force=True)
    entries = value.to_sparse_coo().coalesce()
    where = tuple(_array(entries.indices()))
    return sparse.coo_array((_array(entries.values()), where), shape=tuple(value.shape))
