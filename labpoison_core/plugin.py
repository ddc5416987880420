"""The GCN, the faithful protocol, the benchmark graphs and the readers of .npz and PyG data."""

from pathlib import Path

from labpoison_core.contracts.defense import Defense
from labpoison_core.data.dataset import Dataset, DatasetSource
from labpoison_core.data.options import ReadOptions
from labpoison_core.data.sources import Citeseer, CoraML, Demo, PolBlogs
from labpoison_core.methods.hooks import hookimpl
from labpoison_core.nn.gcn import GCN
from labpoison_core.node.faithful import Faithful


@hookimpl
def labpoison_defenses() -> list[type[Defense]]:
    return [GCN]


@hookimpl
def labpoison_evaluators() -> list[type[Faithful]]:
    return [Faithful]


@hookimpl
def labpoison_datasets() -> list[type[DatasetSource]]:
    return [Demo, CoraML, Citeseer, PolBlogs]


@hookimpl(trylast=True)
def labpoison_read(source: object, reading: ReadOptions) -> Dataset | None:
    from labpoison_core.data.npz import read_npz
    from labpoison_core.data.pyg import from_pyg, is_pyg_graph

    if isinstance(source, Path) and source.suffix.lower() == ".npz":
        reading.allow("", "an .npz file")
        return read_npz(source, **reading.edge_rules)
    if is_pyg_graph(source):
        reading.allow("", "a PyG graph")
        return from_pyg(source, **reading.edge_rules)
    return None
