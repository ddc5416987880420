"""The graph classification datasets that are known by name."""

from __future__ import annotations

from dataclasses import replace
from typing import TYPE_CHECKING, Annotated

import msgspec
import numpy as np

from labpoison_core import Count, LabpoisonError
from labpoison_core.data import DatasetSource, data_path, download_folder

if TYPE_CHECKING:
    from labpoison_rl.data import GraphDataset

TU_URL = "https://www.chrsmrrs.com/graphkerneldatasets"


class MiniGC(DatasetSource):
    """Generated graphs of 10 to 14 nodes in 8 families, such as cycles, stars and grids.

    Attributes
    ----------
    graphs : int
        Number of graphs, divided evenly among the families.
    min_nodes : int
        Smallest size to draw, at least 6. Hypercubes, grids and ladders round their size down.
    max_nodes : int
        The sizes drawn are below this.
    seed : int
        Seeds the generation of the graphs.
    """

    name, task = "minigc", "graph"
    graphs: Count = 800
    min_nodes: Count = 10
    max_nodes: Count = 15
    seed: Annotated[int, msgspec.Meta(ge=0)] = 0

    def load(self) -> GraphDataset:
        from labpoison_rl.data import GraphDataset
        from labpoison_rl.minigc import FAMILIES

        if not 6 <= self.min_nodes < self.max_nodes:
            raise LabpoisonError(f"{self.name} needs 6 <= min_nodes < max_nodes.")
        rng = np.random.default_rng(self.seed)
        labels = np.arange(self.graphs) % len(FAMILIES)
        sizes = rng.integers(self.min_nodes, self.max_nodes, self.graphs).tolist()
        graphs = [FAMILIES[label](size, rng) for label, size in zip(labels, sizes, strict=True)]
        parts = (self.graphs * 3 // 16, self.graphs // 8)  # 150 and 100 of 800.
        dataset = GraphDataset.of(self.label, graphs, labels, sizes=parts, notes=("synthetic",))
        return replace(dataset, class_names=tuple(f.__name__ for f in FAMILIES[: self.graphs]))


class MiniGCLarge(MiniGC):
    """The graph families of minigc, with 1500 to 2000 nodes per graph.

    See `MiniGC` for the settings.
    """

    name = "minigc-large"
    min_nodes: Count = 1500
    max_nodes: Count = 2000


class TU(DatasetSource):
    """Any TU dataset (Morris et al. 2020), as in tu:collection=NCI1.

    Attributes
    ----------
    collection : str
        The name of the dataset in the TU collection. It is downloaded on first use.
    """

    name, task = "tu", "graph"
    collection: Annotated[str, msgspec.Meta(pattern=r"^\w[\w.-]*$")]

    def load(self) -> GraphDataset:
        from labpoison_rl.tu import read_tu

        path = data_path(f"tu/{self.collection}")
        download_folder(f"{TU_URL}/{self.collection}.zip", self.collection, path)
        dataset = read_tu(path)
        return replace(dataset, name=self.label, notes=dataset.left_out)


class MUTAG(TU):
    """188 molecules in 2 classes (Debnath et al. 1991)."""

    name = "mutag"
    collection: str = "MUTAG"


class PROTEINS(TU):
    """1113 proteins in 2 classes (Borgwardt et al. 2005)."""

    name = "proteins"
    collection: str = "PROTEINS"
