"""A dataset's own splits, from masks or lists of nodes."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from labpoison_core.arrays import Ints
from labpoison_core.errors import DataError

TRAIN = 1
"""The role of a training node in `NodeDataset.roles`."""

VALIDATION = 2
"""The role of a validation node."""

TEST = 3
"""The role of a test node."""

TRUSTED = 4
"""The role of a training node whose label cannot be poisoned."""

_WORDS = (("train",), ("val", "valid", "validation"), ("test",))
_FORMS = ("{}_mask", "{}_masks", "{}_idx", "{}_index", "idx_{}")
MASK_NAMES = [[form.format(word) for word in words for form in _FORMS] for words in _WORDS]


def find_split(get: Callable[[str], Any]) -> list[Any]:
    """Return the argument ``split`` of `NodeDataset.from_arrays`, from arrays with the usual names.

    Parameters
    ----------
    get
        Returns the array with a name such as ``train_mask`` or ``idx_val``, or None.
    """
    found = ((get(name) for name in names) for names in MASK_NAMES)
    return [next((array for array in arrays if np.ndim(array)), None) for arrays in found]


def encode_roles(name: str, split: Sequence[Any], size: int) -> Ints | None:
    """Return each node's role, with a row for each split if there are several.

    Without training nodes, or without test nodes, all the other nodes take that role.
    """
    parts = zip(("train", "validation", "test"), split, strict=True)
    train, validation, test = (_masks(f"{name}: the {p} set", nodes, size) for p, nodes in parts)
    if train is None and test is None:
        return None
    if len({len(masks) for masks in (train, validation, test) if masks is not None} - {1}) > 1:
        raise DataError(f"{name}: the masks have different numbers of columns, one for each split.")
    validation = np.zeros((1, size), bool) if validation is None else validation
    train = ~(validation | test) if train is None else train
    test = ~(validation | train) if test is None else test
    if ((train & validation) | ((train | validation) & test)).any():
        raise DataError(f"{name}: the train, validation and test nodes overlap.")
    roles = TRAIN * train + VALIDATION * validation + TEST * test
    return roles[0] if len(roles) == 1 else roles


def _masks(what: str, nodes: Any, size: int) -> Any:
    """Return splits x nodes, from a mask, one for each split, or indices; None for no nodes."""
    if nodes is None or not (values := np.asarray(nodes)).size:
        return None
    if size in values.shape and values.ndim <= 2 and np.isin(values, (0, 1)).all():
        masks = np.atleast_2d(values.T if len(values) == size else values).astype(bool)
        return masks if masks.any() else None
    if values.dtype.kind not in "iu" or values.ndim > 1 or values.min() < 0 or values.max() >= size:
        raise DataError(
            f"{what} must be a mask of {size} nodes, with a column for each split if there are "
            f"several, or node indices. It has the shape {values.shape}."
        )
    return np.isin(np.arange(size), values)[None]
