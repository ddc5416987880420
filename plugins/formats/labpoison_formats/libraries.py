"""Benchmarks that other libraries download and read."""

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


class _Borrowed(DatasetSource):
    """Lives in the subfolder `folder` of LABPOISON_DATA or of the user's cache."""

    folder: ClassVar[str]

    @abstractmethod
    def read(self, path: Path) -> NodeDataset:
        """Read the data at `path`, downloading it first if it is not there."""

    def load(self) -> NodeDataset:
        path = data_path(self.folder)
        try:
            with redirect_stdout(sys.stderr):  # The libraries chat, and stdout is for results.
                return self.read(path)
        except LabpoisonError:
            raise
        except Exception as error:  # They raise whatever their downloader or parser does.
            raise DataError(
                f"Could not download or read {self.label} in {path} ({type(error).__name__}). "
                f"Check the network, or put an intact {self.folder}/ in the folder LABPOISON_DATA."
            ) from None


class Pubmed(_Borrowed):
    """19,717 papers on diabetes in 3 classes (Sen et al. 2008), through PyG."""

    name, folder = "pubmed", "PubMed"

    def read(self, path: Path) -> NodeDataset:
        from torch_geometric.datasets import Planetoid

        from labpoison_core.data import from_pyg

        dataset = from_pyg(_from_pyg_class(Planetoid, "", self.folder), self.name)
        return replace(dataset, roles=None).largest_component()  # Its own split is a pitfall.


class CoraFull(_Borrowed):
    """18,800 papers in 70 classes (Bojchevski and Günnemann 2018), through PyG; PCA to 500."""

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


class PyG(_Borrowed):
    """A graph of torch_geometric.datasets, as in pyg:Planetoid/Cora or pyg:KarateClub."""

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

        from labpoison_core.data import from_pyg

        family, *member = self.dataset.split("/")
        if family not in datasets.__all__:
            hint = suggest(family, datasets.homo_datasets)
            raise DataError(f"PyG has no class {family}; write as in pyg:Planetoid/Cora. {hint}")
        kind = getattr(datasets, family)
        takes = inspect.signature(kind).parameters
        if bool(member) != ("name" in takes):
            raise DataError(f"Write pyg:{family}{'' if member else '/NAME'}.")
        is_stored = "root" in takes
        data = _from_pyg_class(kind, self.folder, *member) if is_stored else kind(*member)
        return from_pyg(data, self.label)


class OgbnArxiv(_Borrowed):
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
            sparse.coo_array((np.ones(ends.shape[1]), tuple(ends)), shape=(len(labels),) * 2),
            labels,
            features=table("raw/node-feat", np.float32),
            split=[table(f"split/time/{part}").ravel() for part in ("train", "valid", "test")],
        )


def _from_pyg_class(kind: type, subfolder: str, *names: str) -> Any:
    """Make a PyG dataset without writing to ``LABPOISON_DATA``: what that lacks is in the cache."""
    with TemporaryDirectory() as scratch:  # PyG would keep a pickle beside the data.
        members: dict[str, Any] = {"processed_dir": scratch}
        if own := os.environ.get("LABPOISON_DATA"):
            with suppress(FileNotFoundError):
                offline = type(kind.__name__, (kind,), members | {"has_download": False})
                return offline(str(Path(own, subfolder)), *names)
        return type(kind.__name__, (kind,), members)(str(cache_path(subfolder)), *names)
