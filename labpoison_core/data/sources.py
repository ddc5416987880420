"""The datasets that the core knows by name."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, ClassVar

from labpoison_core.data.dataset import DatasetSource
from labpoison_core.data.downloads import data_path
from labpoison_core.errors import DataError
from labpoison_core.methods.values import Count

if TYPE_CHECKING:
    from labpoison_core.data.nodes import NodeDataset

_ZUEGNER = "https://github.com/danielzuegner/gnn-meta-attack/raw/982d900d05f19f0bd061b8d4988310bd7baa5f91/data"
_SHCHUR = (
    "https://github.com/shchur/gnn-benchmark/raw/1e72912a0810cdf27ae54fd589a3b43358a2b161/data/npz"
)


class Demo(DatasetSource):
    """A small synthetic graph like a citation network, generated offline.

    Attributes
    ----------
    nodes, classes, features
        How many to generate.
    seed
        The seed of the graph, which is independent of the study's.
    """

    name = "demo"
    nodes: Count = 800
    classes: Count = 5
    features: Count = 300
    seed: int = 0

    def load(self) -> NodeDataset:
        from labpoison_core.data.synthetic import citation_graph
        from labpoison_core.seeds import stream

        rng = stream(self.seed, "demo")
        return citation_graph(
            self.label, nodes=self.nodes, classes=self.classes, features=self.features, rng=rng
        )


class Benchmark(DatasetSource):
    """The largest component of a published .npz file, checked against its hash."""

    url: ClassVar[str]
    sha256: ClassVar[str]

    def load(self) -> NodeDataset:
        from labpoison_core.data.npz import read_npz

        return read_npz(self._fetch(), self.name, weighted=False).largest_component()

    def _fetch(self) -> Path:
        import pooch

        file = self.url.rpartition("/")[2]
        path = data_path(file)
        if path.exists():
            if pooch.file_hash(str(path)) != self.sha256:
                raise DataError(
                    f"{path} is damaged or is not the published {self.name}: its hash differs. "
                    "Remove it, or give its path as the dataset."
                )
            return path
        try:
            pooch.retrieve(self.url, self.sha256, fname=file, path=path.parent)
        except (OSError, ValueError) as error:
            raise DataError(
                f"Could not download {self.name} ({type(error).__name__}). Save {self.url} in a "
                "folder and set LABPOISON_DATA to that folder."
            ) from None
        return path


class CoraML(Benchmark):
    """2810 machine-learning papers in 7 classes (McCallum et al. 2000)."""

    name = "cora-ml"
    url = f"{_ZUEGNER}/cora_ml.npz"
    sha256 = "ffbe4e64857dc6bf38f1877e4312559a064df84b59d0f32f938717de5d5af0fd"


class Citeseer(Benchmark):
    """2110 computer-science papers in 6 classes (Giles et al. 1998)."""

    name = "citeseer"
    url = f"{_SHCHUR}/citeseer.npz"
    sha256 = "280278b21b434c047922e8389518861416fb3ad39389c27865ff0e6bbb0aaab7"


class PolBlogs(Benchmark):
    """1222 political blogs in 2 classes, without features (Adamic and Glance 2005)."""

    name = "polblogs"
    url = f"{_ZUEGNER}/polblogs.npz"
    sha256 = "cd0983c2b1caa3bbe2703a4e316f97bb1dccd33f98800d3d8e4bbe51cc86941b"
