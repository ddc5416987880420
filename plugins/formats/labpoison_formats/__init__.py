"""Readers of users' files, and datasets from PyTorch Geometric and the Open Graph Benchmark."""

from pathlib import Path

from labpoison_core import Imported, Protocol, hookimpl
from labpoison_core.data import Dataset, DatasetSource, ReadOptions
from labpoison_formats.folders import TABLES
from labpoison_formats.libraries import CoraFull, OgbnArxiv, Pubmed, PyG


@hookimpl
def labpoison_datasets() -> list[type[DatasetSource]]:
    return [Pubmed, CoraFull, OgbnArxiv, PyG]


@hookimpl(trylast=True)
def labpoison_read(source: object, reading: ReadOptions) -> Dataset | None:
    suffix = source.suffix.lower() if isinstance(source, Path) else None
    libraries = {kind.__module__.partition(".")[0] for kind in type(source).__mro__}
    if suffix in TABLES or "pandas" in libraries or (isinstance(source, Path) and source.is_dir()):
        from labpoison_formats.assembly import read_tables

        return read_tables(source, reading)
    if suffix in (".gml", ".graphml") or "networkx" in libraries:
        from labpoison_formats.graphs import from_networkx, read_graph_file

        return (read_graph_file if isinstance(source, Path) else from_networkx)(source, reading)  # type: ignore[arg-type]
    if libraries & {"scipy", "numpy"}:
        from labpoison_core import DataError, NodeDataset

        reading.allow("labels features", "an adjacency matrix")
        if reading.labels is None:
            raise DataError("An adjacency matrix needs labels=, with one for each node.")
        arrays = {"labels": reading.labels, "features": reading.features}
        return NodeDataset.from_arrays("matrix", source, **arrays, **reading.edge_rules)
    return None


@hookimpl
def labpoison_read_poison(path: Path, dataset: Dataset, protocol: Protocol) -> Imported | None:
    from labpoison_core import NodeDataset
    from labpoison_formats.poisons import read_poison

    return read_poison(path, dataset, protocol) if isinstance(dataset, NodeDataset) else None
