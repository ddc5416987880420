"""Readers of users' files, and datasets from PyTorch Geometric and the Open Graph Benchmark."""

from pathlib import Path

from labpoison_core import Dataset, DatasetSource, Imported, Protocol, hookimpl
from labpoison_formats.libraries import CoraFull, OgbnArxiv, Pubmed


@hookimpl
def labpoison_datasets() -> list[type[DatasetSource]]:
    return [Pubmed, CoraFull, OgbnArxiv]


@hookimpl
def labpoison_read_poison(path: Path, dataset: Dataset, protocol: Protocol) -> Imported | None:
    from labpoison_core import NodeDataset
    from labpoison_formats.poisons import read_poison

    return read_poison(path, dataset, protocol) if isinstance(dataset, NodeDataset) else None
