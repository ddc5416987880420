"""Datasets from PyTorch Geometric and the Open Graph Benchmark."""

from labpoison_core import DatasetSource, hookimpl
from labpoison_formats.libraries import CoraFull, OgbnArxiv, Pubmed


@hookimpl
def labpoison_datasets() -> list[type[DatasetSource]]:
    return [Pubmed, CoraFull, OgbnArxiv]
