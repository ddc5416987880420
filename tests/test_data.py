import csv
import hashlib
from pathlib import Path

import numpy as np
import pytest
import torch
from helpers import BRIEF, arrays_of, pyg_inputs, split_of
from scipy import sparse
from torch_geometric.data import Data

from labpoison_core import DataError, NodeDataset, evaluate, load_dataset, poison
from labpoison_core.data.sources import Benchmark


@pytest.mark.parametrize("separator", ["_", "_matrix."])
def test_an_npz_round_trips_and_its_pickles_are_ignored(small, separator):
    pickled = np.array([{}], dtype=object)
    np.savez("graph.npz", **arrays_of(small, separator), metadata=pickled, class_names=pickled)
    loaded = load_dataset("graph.npz")
    assert loaded.class_names == ("0", "1", "2")
    np.testing.assert_array_equal(loaded.labels, small.labels)
    assert not (loaded.graph.adjacency != small.graph.adjacency).nnz
    assert not (loaded.graph.features != small.graph.features).nnz


@pytest.mark.parametrize(
    ("key", "change", "message"),
    [
        ("labels", lambda a: a[1:], "one label each"),
        ("labels", lambda a: a * 0, "at least 2"),
        ("labels", lambda a: a + 0.5, "whole numbers"),
        ("labels", lambda a: a.astype(object), "damaged"),
        ("labels", None, "needs the arrays"),
        ("attr_indptr", None, "attr_indptr is missing"),
        ("adj_indices", lambda a: a + 500, "damaged"),
        ("adj_shape", lambda a: a + np.array([0, 1]), "not square"),
        ("adj_data", lambda a: -a, "negative"),
        ("attr_data", lambda a: a * np.nan, "node 0 has a NaN"),
    ],
)
def test_a_bad_npz_is_refused(small, key, change, message):
    arrays = arrays_of(small)
    value = arrays.pop(key)
    np.savez("graph.npz", **arrays, **({key: change(value)} if change else {}))
    with pytest.raises(DataError, match=message):
        load_dataset("graph.npz")


def test_a_cut_or_corrupted_npz_is_refused_or_read_right(small, rng):
    np.savez_compressed("graph.npz", **arrays_of(small))
    whole, clean = Path("graph.npz").read_bytes(), load_dataset("graph.npz")
    for place in [0, *rng.integers(len(whole), size=150)]:
        for content in (whole[:place], whole[:place] + b"\xff" + whole[place + 1 :]):
            Path("graph.npz").write_bytes(content)
            try:
                loaded = load_dataset("graph.npz")
            except DataError:
                continue
            assert loaded.fingerprint == clean.fingerprint


def test_ids_and_names_survive_the_largest_component_and_stay_text():
    ring = sparse.coo_array((np.ones(9), (np.arange(3, 12), np.arange(4, 13))), shape=(13, 13))
    names = ["alone"] * 3 + ["=1+1", "é, x"] * 5
    dataset = NodeDataset.from_arrays("path", ring, names)
    assert load_dataset(dataset).graph.num_nodes == 13
    poison(dataset, attack="random", flips=2, largest_component=True).save("out.csv")
    rows = list(csv.DictReader(Path("out.csv").read_text("utf-8").splitlines()))
    assert len(rows) == 5
    assert all(row["label"] == ("é, x", "'=1+1")[int(row["node"]) % 2] for row in rows)
    assert sum(row["label"] != row["poisoned_label"] for row in rows) == 2


def test_pyg_data_gives_the_same_result(small):
    x, edges = pyg_inputs(small.graph)
    data = Data(x=x, edge_index=edges, y=torch.tensor(small.labels))
    first, second = (evaluate(d, attack="sgc", **BRIEF).summary[0] for d in (small, data))
    assert first.accuracy == second.accuracy
    part = torch.arange(120) % 4
    data.train_mask, data.val_mask, data.test_mask = part == 0, part == 1, part == 2
    split = split_of(load_dataset(data))
    assert list(split.validation) == list(range(1, 120, 4))
    assert (len(split.poisonable), len(split.test)) == (60, 30)


def test_downloads_are_checked_and_cached(small, server):
    class Served(Benchmark):
        name, url, sha256 = "served", f"{server}/served.npz", "0" * 64

    with pytest.raises(DataError, match=r"Could not download.*LABPOISON_DATA"):
        load_dataset(Served())
    np.savez("served.npz", **arrays_of(small))
    with pytest.raises(DataError, match="Could not download"):
        load_dataset(Served())
    Served.sha256 = hashlib.sha256(Path("served.npz").read_bytes()).hexdigest()
    first = load_dataset(Served())
    Path("served.npz").unlink()
    assert load_dataset(Served()).fingerprint == first.fingerprint
    Path("cache/served.npz").write_bytes(b"other")
    with pytest.raises(DataError, match="hash differs"):
        load_dataset(Served())


@pytest.mark.parametrize(
    ("name", "facts"),
    [
        ("cora-ml", "2810 nodes, 7981 edges, 2879 features, 7 classes"),
        ("citeseer", "2110 nodes, 3668 edges, 3703 features, 6 classes"),
        ("polblogs", "1222 nodes, 16714 edges, no features, 2 classes"),
    ],
)
def test_benchmarks_have_their_published_sizes(real_data, name, facts):
    assert facts in load_dataset(name).describe()


def test_the_layout_of_the_heterophily_benchmarks_gives_the_same_graph(small):
    edges = np.stack(small.graph.adjacency.nonzero(), 1)
    once = edges[edges[:, 0] < edges[:, 1]]
    arrays = {"node_labels": small.labels, "node_features": small.graph.features.toarray()}
    np.savez("edges.npz", edges=once, **arrays)
    read = load_dataset("edges.npz")
    assert (read.graph.adjacency != small.graph.adjacency).nnz == 0
    assert (read.graph.features != small.graph.features).nnz == 0
    np.savez("turned.npz", edges=once.T, **arrays)
    with pytest.raises(DataError, match="two node numbers a row"):
        load_dataset("turned.npz")


@pytest.mark.parametrize("labels", [["a", "b", np.nan], ["a", "b", None], [0, 1, None]])
def test_a_gap_among_the_labels_is_no_class(labels):
    data = NodeDataset.from_arrays("gaps", np.zeros((6, 6)), labels * 2)
    assert data.labels.tolist() == [0, 1, -1] * 2


def test_no_features_and_one_hot_features_are_different_data():
    bare, one_hot = (
        NodeDataset.from_arrays("x", np.zeros((4, 4)), [0, 1] * 2, features=features)
        for features in (None, np.eye(4))
    )
    assert bare.fingerprint != one_hot.fingerprint
