"""Readers of users' files, and datasets from PyTorch Geometric and the Open Graph Benchmark."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from labpoison_core import Imported, Protocol, hookimpl
from labpoison_core.arrays import Ints
from labpoison_core.data import Dataset, DatasetSource, ReadOptions
from labpoison_formats.command import inspect_command
from labpoison_formats.folders import GRAPH_FILES, TABLES, suffix_of
from labpoison_formats.inspection import Inspection, inspect
from labpoison_formats.libraries import CoraFull, OgbnArxiv, Pubmed, PyG

if TYPE_CHECKING:
    from labpoison_core import NodeDataset

__all__ = ["Inspection", "inspect"]


@hookimpl
def labpoison_datasets() -> list[type[DatasetSource]]:
    return [Pubmed, CoraFull, OgbnArxiv, PyG]


@hookimpl
def labpoison_commands() -> list[click.Command]:
    return [inspect_command]


@hookimpl(trylast=True)
def labpoison_read(source: object, reading: ReadOptions) -> Dataset | None:
    if isinstance(source, Path):
        return _read_path(source, reading)
    libraries = {kind.__module__.partition(".")[0] for kind in type(source).__mro__}
    if "networkx" in libraries:
        from labpoison_formats.graphs import from_networkx

        return from_networkx(source, reading)
    shape: Any = getattr(source, "shape", ())
    if "scipy" in libraries or ("numpy" in libraries and len(set(shape)) == 1):
        return _from_matrix(source, reading)
    if libraries & {"pandas", "numpy", "torch"}:
        from labpoison_formats.assembly import read_tables

        return read_tables(source, reading)
    return None


def _read_path(path: Path, reading: ReadOptions) -> Dataset | None:
    suffix = "" if path.is_dir() else suffix_of(path)
    if suffix and suffix not in TABLES | GRAPH_FILES and reading.labels is None:
        return None
    from labpoison_formats import assembly, graphs, matlab

    readers = {".gml": graphs.read_gml, ".graphml": graphs.read_graphml, ".mat": matlab.read_mat}
    if suffix in (".json", ".jsonl"):
        return graphs.read_graph_json(path, reading)
    return (
        readers[suffix](path, reading) if suffix in readers else assembly.read_tables(path, reading)
    )


def _from_matrix(adjacency: object, reading: ReadOptions) -> Dataset:
    from labpoison_core import DataError, NodeDataset

    reading.allow("labels features", "an adjacency matrix")
    if reading.labels is None:
        raise DataError("An adjacency matrix needs labels=, with one for each node.")
    arrays = {"labels": reading.labels, "features": reading.features}
    dataset = NodeDataset.from_arrays("matrix", adjacency, **arrays, **reading.edge_rules)
    frames = {name: x for name, x in arrays.items() if hasattr(x, "iloc")}
    unsorted = (name for name, x in frames.items() if not x.index.is_monotonic_increasing)
    return dataset.omitting(
        *(f"the {name} are read in row order, not by their index" for name in unsorted)
    )


@hookimpl
def labpoison_read_nodes(path: Path, dataset: NodeDataset) -> Ints:
    from labpoison_formats.idlists import read_nodes

    return read_nodes(path, dataset)


@hookimpl
def labpoison_read_poison(path: Path, dataset: Dataset, protocol: Protocol) -> Imported | None:
    from labpoison_core import NodeDataset
    from labpoison_formats.poisons import read_poison

    return read_poison(path, dataset, protocol) if isinstance(dataset, NodeDataset) else None
