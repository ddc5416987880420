"""The borrowed loaders, on small files with the layout of the real ones."""

import pickle
import shutil
import sys
from pathlib import Path

import numpy as np
import pytest
from helpers import arrays_of, split_of
from scipy.spatial.distance import pdist

from labpoison_core import DataError, load_dataset
from labpoison_formats.libraries import CoraFull, OgbnArxiv


@pytest.fixture(autouse=True)
def _data_here(monkeypatch, tmp_path):
    monkeypatch.setenv("LABPOISON_DATA", str(tmp_path))
    monkeypatch.setattr("pooch.os_cache", lambda name: tmp_path / "cache")
    monkeypatch.setitem(sys.modules, "ogb", None)  # Importing it asks PyPI for updates.


def assert_same_graph(loaded, dataset):
    assert not (loaded.graph.adjacency != dataset.graph.adjacency).nnz
    np.testing.assert_array_equal(loaded.labels, dataset.labels)


def test_pubmed_drops_the_planetoid_split():
    source = load_dataset("demo:nodes=700,classes=3,features=20")
    x, y, edges = source.graph.features, np.eye(3)[source.labels], source.graph.adjacency.tolil()
    parts = {
        "x": x[:60],
        "y": y[:60],
        "allx": x[:600],
        "ally": y[:600],
        "tx": x[600:],
        "ty": y[600:],
    }
    raw = Path("PubMed/raw")
    raw.mkdir(parents=True)
    for name, part in (parts | {"graph": dict(enumerate(edges.rows))}).items():
        (raw / f"ind.pubmed.{name}").write_bytes(pickle.dumps(part))
    np.savetxt(raw / "ind.pubmed.test.index", range(600, 700), "%d")
    loaded = load_dataset("pubmed")
    assert_same_graph(loaded, source.largest_component())
    assert len(split_of(loaded).labeled) == 120
    assert list(Path("PubMed").iterdir()) == [raw]


def test_cora_full_is_rotated_by_pca(small, monkeypatch):
    Path("cora/raw").mkdir(parents=True)
    np.savez("cora/raw/cora.npz", **arrays_of(small))
    monkeypatch.setattr(CoraFull, "dimensions", 30)
    loaded = load_dataset("cora-full")
    assert_same_graph(loaded, small)
    assert list(Path("cora").iterdir()) == [Path("cora/raw")]
    before, after = (data.graph.features.toarray() for data in (small, loaded))
    np.testing.assert_allclose(pdist(after), pdist(before), atol=1e-4)
    assert (np.diff(after.var(axis=0)) <= 1e-6).all()


def test_ogbn_arxiv_downloads_once_and_keeps_its_split(small, server, monkeypatch, capsys):
    monkeypatch.setattr(OgbnArxiv, "url", f"{server}/arxiv.zip")
    with pytest.raises(DataError, match="Could not download"):
        load_dataset("ogbn-arxiv")
    edges = np.argwhere(np.triu(small.graph.adjacency.toarray()))
    tables = {
        "raw/edge": edges,
        "raw/num-node-list": [120],
        "raw/num-edge-list": [len(edges)],
        "raw/node-feat": small.graph.features.toarray(),
        "raw/node-label": small.labels,
        "split/time/train": range(50),
        "split/time/valid": range(50, 80),
        "split/time/test": range(80, 120),
    }
    for name, table in tables.items():
        Path("arxiv", name).parent.mkdir(parents=True, exist_ok=True)
        np.savetxt(f"arxiv/{name}.csv.gz", table, "%g", ",")
    archive = shutil.make_archive("arxiv", "zip", ".", "arxiv")
    assert_same_graph(load_dataset("ogbn-arxiv"), small)
    Path(archive).unlink()
    split = split_of(load_dataset("ogbn-arxiv"))
    assert (len(split.poisonable), list(split.validation)) == (80, list(range(50, 80)))
    assert not capsys.readouterr().out


def test_what_the_data_folder_lacks_is_downloaded_to_the_cache(small, server, monkeypatch):
    monkeypatch.setenv("LABPOISON_DATA", "mine")
    monkeypatch.setattr("torch_geometric.datasets.CitationFull.url", server + "/{}.npz")
    Path("mine/citationfull").mkdir(parents=True)
    np.savez("dblp.npz", **arrays_of(small))
    assert_same_graph(load_dataset("pyg:CitationFull/DBLP"), small)
    assert list(Path("mine").rglob("*")) == [Path("mine/citationfull")]
    assert Path("cache/citationfull/dblp/raw/dblp.npz").exists()
