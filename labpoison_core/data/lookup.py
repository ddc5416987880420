"""Find nodes by the ids that a user gives."""

from collections.abc import Iterable
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from labpoison_core.arrays import Ints
from labpoison_core.data.nodes import NodeDataset
from labpoison_core.errors import DataError
from labpoison_core.methods.plugins import registry


def find_nodes(dataset: NodeDataset, given: Any) -> Ints:
    """Return the row numbers of some nodes, in the order given and without repeats.

    Parameters
    ----------
    dataset
        The data whose ids they are.
    given
        An id, the path of a table with a column of ids, or a list of either; or a boolean mask.

    Examples
    --------
    >>> from labpoison_core import load_dataset
    >>> find_nodes(load_dataset("demo"), ["7", 3]).tolist()
    [7, 3]
    """
    if hasattr(given, "columns"):
        raise DataError("Give one column of that DataFrame as the ids.")
    if hasattr(given, "iloc") and given.dtype == bool:
        given = given.index[given]
    given = given.tolist() if hasattr(given, "tolist") else given
    items = list(given) if isinstance(given, Iterable) and not isinstance(given, str) else [given]
    if len(items) == dataset.size and all(item in (0, 1) for item in items):
        return np.flatnonzero(items)
    rows: list[int] = []
    row_of = dataset.rows_by_id() if items else {}
    for item in items:
        if not isinstance(item, PathLike) and str(item) in row_of:
            rows.append(row_of[str(item)])
        elif (path := Path(str(item)).expanduser()).is_file():
            rows.extend(_read(path, dataset))
        else:
            raise DataError(
                f"{dataset.name} has no node {item}, and there is no such file. Give ids as the "
                f"data writes them, like '{dataset.node_ids[0]}', or a table of such ids."
            )
    return np.array(list(dict.fromkeys(rows)), np.intp)


def _read(path: Path, dataset: NodeDataset) -> Ints:
    if (rows := registry().manager.hook.labpoison_read_nodes(path=path, dataset=dataset)) is None:
        raise DataError(f"No installed plugin reads {path}. Install labpoison-formats.")
    return rows
