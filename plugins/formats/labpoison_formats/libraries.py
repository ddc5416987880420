"""Benchmark datasets from PyTorch Geometric (PyG) and the Open Graph Benchmark (OGB)."""

from __future__ import annotations

import inspect
import os
import sys
from abc import abstractmethod
from contextlib import redirect_stdout, suppress
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Annotated, Any, ClassVar

import msgspec
import numpy as np

from labpoison_core import DataError, LabpoisonError
from labpoison_core.data import DatasetSource, cache_path, data_path, download_folder
from labpoison_core.errors import suggest

if TYPE_CHECKING:
    from labpoison_core import NodeDataset


class _DownloadedSource(DatasetSource):
    """A dataset stored in the subfolder `folder` of LABPOISON_DATA or of the user's cache."""

    folder: ClassVar[str]

    @abstractmethod
    def read(self, path: Path) -> NodeDataset:
        """Read the data at `path`, downloading it first if it is not there."""

    def load(self) -> NodeDataset:
        path = data_path(self.folder)
        try:
            with redirect_stdout(sys.stderr):  # Keep progress messages out of the results.
                return self.read(path)
        except LabpoisonError:
            raise
        except Exception as error:  # Downloaders and parsers raise many error types.
            raise DataError(
                f"Could not download or read {self.label} in {path} ({type(error).__name__}). "
                f"Check the network, or put a complete {self.folder}/ in the folder that the "
                "environment variable LABPOISON_DATA names."
            ) from None


class Pubmed(_DownloadedSource):
    """19,717 papers on diabetes in 3 classes (Sen et al. 2008), through PyG.

    Only the largest connected component is kept, and the Planetoid split is not used.
    """

    name, folder = "pubmed", "PubMed"

    def read(self, path: Path) -> NodeDataset:
        from torch_geometric.datasets import Planetoid

        from labpoison_core.data import from_pyg

        dataset = from_pyg(_from_pyg_class(Planetoid, "", self.folder), self.name)
        return replace(dataset, roles=None).largest_component()  # Its fixed split is a pitfall.


class CoraFull(_DownloadedSource):
    """18,800 papers in 70 classes (Bojchevski and Günnemann 2018), through PyG.

    Only the largest connected component is kept. PCA reduces the features to 500 dimensions.
    """

    name, folder = "cora-full", "cora"
    dimensions = 500

    def read(self, path: Path) -> NodeDataset:
        from scipy import sparse
        from sklearn.decomposition import PCA
        from threadpoolctl import threadpool_limits
        from torch_geometric.datasets import CitationFull

        from labpoison_core.data import from_pyg

        dataset = from_pyg(_from_pyg_class(CitationFull, "", "Cora"), self.name).largest_component()
        pca = PCA(self.dimensions, svd_solver="randomized", copy=False, random_state=0)
        with threadpool_limits(1):  # The same bits on any number of cores.
            reduced = pca.fit_transform(dataset.graph.features.toarray())
        graph = replace(dataset.graph, features=sparse.csr_array(reduced))
        return replace(dataset, graph=graph, notes=(*dataset.notes, "features reduced by PCA"))


class PyG(_DownloadedSource):
    """A graph of torch_geometric.datasets, as in pyg:Planetoid/Cora or pyg:KarateClub.

    Attributes
    ----------
    dataset : str
        The name of the PyG class, followed by ``/NAME`` if the class takes a dataset name.
    """

    name = "pyg"
    dataset: Annotated[str, msgspec.Meta(pattern=r"^\w+(/\w[\w-]*)?$")]

    @property
    def label(self) -> str:
        return f"pyg:{self.dataset}"

    @property
    def folder(self) -> str:  # type: ignore[override]
        return self.dataset.partition("/")[0].lower()

    def read(self, path: Path) -> NodeDataset:
        from torch_geometric import datasets

        from labpoison_core.data import find_split, from_pyg

        family, *member = self.dataset.split("/")
        if family not in datasets.__all__:
            hint = suggest(family, datasets.homo_datasets)
            raise DataError(
                f"PyG has no class {family}. Use a name such as pyg:Planetoid/Cora. {hint}"
            )
        kind = getattr(datasets, family)
        parameters = inspect.signature(kind).parameters
        if bool(member) != ("name" in parameters):
            raise DataError(f"Write pyg:{family}{'' if member else '/NAME'}.")
        is_stored = "root" in parameters
        data = _from_pyg_class(kind, self.folder, *member) if is_stored else kind(*member)
        dataset = from_pyg(data, self.label)
        has_split = find_split(data[0].get)[2] is not None  # KarateClub marks only four nodes.
        return dataset if has_split else replace(dataset, roles=None)


class OgbnArxiv(_DownloadedSource):
    """169,343 papers in 40 classes, with their split by date (Hu et al. 2020), from OGB."""

    name, folder = "ogbn-arxiv", "ogbn_arxiv"
    url = "https://snap.stanford.edu/ogb/data/nodeproppred/arxiv.zip"

    def read(self, path: Path) -> NodeDataset:
        from scipy import sparse

        from labpoison_core import NodeDataset

        def table(name: str, kind: type = int) -> Any:
            return np.loadtxt(path / f"{name}.csv.gz", kind, delimiter=",", ndmin=2)

        download_folder(self.url, "arxiv", path)
        ends, labels = table("raw/edge").T, table("raw/node-label").ravel()
        return NodeDataset.from_arrays(
            self.name,
            sparse.coo_array((np.ones(ends.shape[1], bool), tuple(ends)), shape=(len(labels),) * 2),
            labels,
            features=table("raw/node-feat", np.float32),
            split=[table(f"split/time/{part}").ravel() for part in ("train", "valid", "test")],
        )


def _from_pyg_class(kind: type, subfolder: str, *names: str) -> Any:
    """Load a PyG dataset from ``LABPOISON_DATA`` (read-only), or else from the cache."""
    with TemporaryDirectory() as scratch:  # PyG would keep a pickle beside the data.
        members: dict[str, Any] = {"processed_dir": scratch}
        if data_folder := os.environ.get("LABPOISON_DATA"):
            with suppress(FileNotFoundError):
                offline = type(kind.__name__, (kind,), members | {"has_download": False})
                return offline(str(Path(data_folder, subfolder)), *names)
        return type(kind.__name__, (kind,), members)(str(cache_path(subfolder)), *names)
