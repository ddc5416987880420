"""Read a PyTorch Geometric ``Data`` object."""

from typing import Any

import numpy as np
from scipy import sparse

from labpoison_core.data.nodes import NodeDataset
from labpoison_core.errors import DataError


def from_pyg(data: Any, name: str = "data", **edge_rules: Any) -> NodeDataset:
    """Read a PyTorch Geometric graph.

    Parameters
    ----------
    data
        A ``Data``, or a dataset of one. It needs ``edge_index`` and ``y``. ``x``, ``edge_weight``
        and one full set of ``train_mask``, ``val_mask`` and ``test_mask`` are used if present.
    name
        What results and error messages call it.
    **edge_rules
        ``directed`` and ``weighted``, as for `NodeDataset.from_arrays`.
    """
    if hasattr(type(data), "index_select"):  # A PyG dataset.
        if len(data) != 1:
            raise DataError(f"{name} holds {len(data)} graphs; node classification takes one.")
        data = data[0]
    if data.edge_index is None or data.y is None:
        raise DataError(f"{name}: a PyG graph needs edge_index and y.")
    ends, size = data.edge_index.numpy(force=True), data.num_nodes
    if ends.size and not 0 <= ends.min() <= ends.max() < size:
        raise DataError(f"{name}: edge_index names a node outside 0 to {size - 1}.")
    weights = np.ones(ends.shape[1]) if data.edge_weight is None else _array(data.edge_weight)
    weights = weights.ravel()
    masks = [getattr(data, f"{part}_mask", None) for part in ("train", "val", "test")]
    split = [_array(mask) for mask in masks if mask is not None and mask.dim() == 1]
    dataset = NodeDataset.from_arrays(
        name,
        sparse.coo_array((weights, tuple(ends)), shape=(size, size)),
        _array(data.y),
        features=None if data.x is None else _array(data.x),
        split=[mask.astype(bool) for mask in split] if len(split) == len(masks) else None,
        **edge_rules,
    )
    is_ignored = dataset.roles is None and any(mask is not None for mask in masks)
    note = "its masks ignored, as they are not one full split"
    return dataset.annotated(note) if is_ignored else dataset


def _array(tensor: Any) -> Any:
    if not (tensor.is_sparse or tensor.is_sparse_csr):
        return tensor.numpy(force=True)
    entries = tensor.to_sparse_coo().coalesce()
    where = tuple(_array(entries.indices()))
    return sparse.coo_array((_array(entries.values()), where), shape=tuple(tensor.shape))
