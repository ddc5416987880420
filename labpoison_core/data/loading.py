"""Load a dataset from whatever names it."""

import logging
import os
from dataclasses import replace
from pathlib import Path
from typing import Any

from labpoison_core.data.dataset import Dataset, DatasetSource
from labpoison_core.data.nodes import NodeDataset
from labpoison_core.data.options import ReadOptions
from labpoison_core.errors import DataError
from labpoison_core.methods.method import resolve
from labpoison_core.methods.plugins import registry

log = logging.getLogger("labpoison")


def load_dataset(source: object = None, **options: Any) -> Dataset:
    """Load a dataset, and log one line on what was read.

    Parameters
    ----------
    source
        A registered name, a file or folder, or a PyG, NetworkX or SciPy graph. Without it and
        without ``edges``, it is ``"demo"``. A registered name wins over a file of the same name:
        write ``./name`` for the file.
    **options
        The fields of `ReadOptions`, such as ``edges``, ``labels`` and ``label_column``.

    Returns
    -------
    NodeDataset
        Or a dataset of graphs, if that is what the source holds.

    Examples
    --------
    >>> data = load_dataset("demo:nodes=200")
    >>> data.graph.num_nodes, data.num_classes
    (200, 5)
    """
    reading = ReadOptions(**{key: value for key, value in options.items() if value is not None})
    if source is None and reading.edges is not None:
        source, reading = reading.edges, replace(reading, edges=None)
    dataset, qualifiers = _read("demo" if source is None else source, reading), reading.qualifiers
    if reading.largest_component and isinstance(dataset, NodeDataset):
        whole, dataset = dataset, dataset.largest_component()
        qualifiers += ["largest component"] if dataset is not whole else []
    if qualifiers and isinstance(dataset, NodeDataset):
        dataset = replace(dataset, name=f"{dataset.name} ({', '.join(qualifiers)})")
    if dataset is not source:
        log.info("%s", dataset.describe())
    return dataset


def _read(source: object, reading: ReadOptions) -> Dataset:
    plugins = registry()
    if isinstance(source, Dataset | DatasetSource) or (
        isinstance(source, str) and _is_name(source)
    ):
        name = getattr(source, "name", source)
        reading.allow("", name)
        if rules := reading.qualifiers:
            raise DataError(f"--{rules[0]} is for your own files, and does not apply to {name}.")
        return source if isinstance(source, Dataset) else resolve("dataset", source).load()
    if isinstance(source, str | os.PathLike) and not (source := Path(source).expanduser()).exists():
        raise DataError(f"There is no file or folder {source}.")
    dataset = plugins.manager.hook.labpoison_read(source=source, reading=reading)
    if dataset is None:
        what = source if isinstance(source, Path) else f"a {type(source).__name__}"
        raise DataError(
            f"No installed plugin reads {what}. Give a dataset's name, an .npz file or, with the "
            "whole of labpoison installed, CSV, TSV or Parquet tables, GML or GraphML."
        )
    return dataset


def _is_name(text: str) -> bool:
    """Whether `text` is a registered name, or looks more like a mistyped one than like a path."""
    if text.partition(":")[0] in registry().entries("dataset"):
        return True
    path = Path(text)
    return not text or (path.name == text and not path.suffix and not path.exists())
