"""Load a dataset from whatever names it."""

import logging
import os
from dataclasses import is_dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from labpoison_core.data.dataset import Dataset, DatasetSource
from labpoison_core.data.declared import declared_options, with_declared
from labpoison_core.data.nodes import NodeDataset
from labpoison_core.data.options import ReadOptions
from labpoison_core.errors import DataError
from labpoison_core.methods.method import resolve
from labpoison_core.methods.plugins import registry

log = logging.getLogger("labpoison")


def load_dataset(source: object = None, **options: Any) -> Dataset:
    """Load a dataset, log one line on what was read, and warn of anything that was not.

    Parameters
    ----------
    source
        A registered name, a file or folder, or a PyG, NetworkX or SciPy graph. Without it and
        without ``edges``, it is ``"demo"``. A registered name wins over a file of the same name:
        write ``./name`` for the file.
    **options
        The fields of `ReadOptions`, such as ``edges``, ``labels`` and ``label_column``. They
        override those in a ``graph.toml`` beside the data.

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
    if source is None and (edges := options.pop("edges", None)) is not None:
        if isinstance(edges, list | tuple) and edges and isinstance(edges[0], list | tuple):
            edges = np.array(edges)  # Pairs.
        source, *others = (edges or [None]) if isinstance(edges, list | tuple) else [edges]
        options["edges"] = others
    source, qualifiers = _located(source), with_declared(None, options).qualifiers
    dataset = _read(source, reading := with_declared(source, options))
    if isinstance(source, Path) and declared_options(source):
        dataset = dataset.annotated("as graph.toml declares")
    if not isinstance(dataset, NodeDataset):
        if reading.directed or reading.largest_component:
            dataset = dataset.omitting("--directed and --largest-component are for node labels")
    elif reading.largest_component:
        whole, dataset = dataset, dataset.largest_component()
        qualifiers += ["largest component"] if dataset is not whole else []
    if qualifiers and is_dataclass(dataset):
        dataset = replace(dataset, name=f"{dataset.name} ({', '.join(qualifiers)})")
    if dataset is not source:
        log.info("%s", dataset.describe())
    return dataset


def _located(source: object) -> object:
    """Return a Path for a file or folder, and anything else as it is."""
    if isinstance(source, os.PathLike) or (isinstance(source, str) and not _is_name(source)):
        if not (path := Path(source).expanduser()).exists():
            raise DataError(f"There is no file or folder {path}.")
        return path
    return "demo" if source is None else source


def _read(source: object, reading: ReadOptions) -> Dataset:
    if isinstance(source, Dataset | DatasetSource | str):
        name = getattr(source, "name", source)
        reading.allow("", name)
        if rules := reading.qualifiers:
            raise DataError(f"--{rules[0]} is for your own files, and does not apply to {name}.")
        return source if isinstance(source, Dataset) else resolve("dataset", source).load()
    dataset = registry().manager.hook.labpoison_read(source=source, reading=reading)
    if dataset is None:
        what = source if isinstance(source, Path) else f"a {type(source).__name__}"
        raise DataError(
            f"No installed plugin reads {what}. Give a dataset's name, an .npz file or, with the "
            "whole of labpoison installed, a folder of tables, or a .csv, .tsv, .txt, .parquet, "
            ".xlsx, .json, .npy, .gml, .graphml or .mat file."
        )
    return dataset


def _is_name(text: str) -> bool:
    """Whether `text` is a registered name, or looks more like a mistyped one than like a path."""
    if text.partition(":")[0] in registry().entries("dataset"):
        return True
    path = Path(text)
    return not text or (path.name == text and not path.suffix and not path.exists())
