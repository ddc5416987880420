"""Load a dataset from whatever names it."""

import logging
import os
from pathlib import Path

from labpoison_core.contracts import Dataset, DatasetSource
from labpoison_core.data.nodes import NodeDataset
from labpoison_core.errors import DataError
from labpoison_core.registry import registry

log = logging.getLogger("labpoison")


def load_dataset(source: object = "demo", *, largest_component: bool = False) -> Dataset:
    """Load a registered name, a path, or a Python object such as a PyG ``Data``.

    A registered name wins over a file of the same name; write ``./name`` for the file. A
    user's graph keeps every node unless `largest_component` is set.
    """
    dataset = source if isinstance(source, Dataset) else _read(source)
    if largest_component and isinstance(dataset, NodeDataset):
        dataset = dataset.largest_component()
    log.info("%s", dataset.describe())
    return dataset


def _read(source: object) -> Dataset:
    plugins = registry()
    dataset: Dataset | None
    if isinstance(source, DatasetSource) or (isinstance(source, str) and _is_name(source)):
        dataset = plugins.resolve("dataset", source).load()
    elif isinstance(source, str | os.PathLike):
        path = Path(source).expanduser()
        if not path.exists():
            raise DataError(f"There is no file or folder {path}.")
        dataset = plugins.manager.hook.labpoison_read(source=path)
    else:
        dataset = plugins.manager.hook.labpoison_read(source=source)
    if dataset is None:
        what = source if isinstance(source, str | os.PathLike) else f"a {type(source).__name__}"
        raise DataError(f"No installed plugin reads {what}. Give a dataset name or an .npz file.")
    return dataset


def _is_name(text: str) -> bool:
    """Whether `text` is a registered name, or looks more like a mistyped one than like a path."""
    if text.partition(":")[0] in registry().entries("dataset"):
        return True
    path = Path(text)
    return not text or (path.name == text and not path.suffix and not path.exists())
