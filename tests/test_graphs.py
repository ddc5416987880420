"""Graphs, their edits, their compression and their files."""

import shutil
from pathlib import Path

import networkx as nx
import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from pyg_graphs import PlainClassifier, to_pyg
from torch_geometric.data import Batch as PyGBatch
from torch_geometric.io import read_tu_data

from labpoison_core import DataError, PoisonError, load_dataset, poison
from labpoison_rl import minigc
from labpoison_rl.actions import ACTIONS, Editor
from labpoison_rl.data import GraphSet
from labpoison_rl.edits import Edit, GraphPoison, Trigger
from labpoison_rl.networks import Batch
from labpoison_rl.sample import Sample, encode
from labpoison_rl.states import centralities
from labpoison_rl.tu import PoisonedGraphs
from labpoison_rl.victims import GIN, GraphGCN


def as_networkx(graph):
    result = nx.empty_graph(graph.size)
    result.add_edges_from(graph.edges().tolist())
    return result


def random_graph(rng, features):
    size = int(rng.integers(1, 14))
    toggled = encode(np.argwhere(rng.random((size, size)) < rng.random() * 0.3))
    x = np.eye(2, dtype=np.float32)[rng.integers(2, size=size)] if features else None
    return Sample(size, toggled, int(rng.integers(size + 1)), x)


@pytest.mark.parametrize("size", [6, 13])
def test_the_families_are_the_graphs_they_are_named_for(size, rng):
    made = {family.__name__: family(size, rng) for family in minigc.FAMILIES}
    head, nodes = made["lollipop"].clique, made["grid"].size
    expected = {
        "cycle": [nx.cycle_graph(size)],
        "star": [nx.star_graph(size - 1)],
        "wheel": [nx.wheel_graph(size)],
        "lollipop": [nx.lollipop_graph(head, size - head)],
        "hypercube": [nx.hypercube_graph(int(np.log2(size)))],
        "grid": [nx.grid_2d_graph(rows, nodes // rows) for rows in range(2, size // 2)],
        "clique": [nx.complete_graph(size)],
        "circular_ladder": [nx.circular_ladder_graph(size // 2)],
    }
    for name, graph in made.items():
        assert any(nx.is_isomorphic(as_networkx(graph), other) for other in expected[name]), name


@given(st.integers(0, 9999), st.lists(st.sampled_from(ACTIONS), max_size=6), st.booleans())
def test_edits_do_what_networkx_does(seed, actions, attach):
    rng = np.random.default_rng(seed)
    graph, editor = (
        random_graph(rng, features=True),
        Editor(insertion="attach" if attach else "overlay"),
    )
    for action in actions:
        edit, expected = editor.edit(action, graph, 0, rng), as_networkx(graph)
        edges = expected.number_of_edges()
        expected.add_nodes_from(range(graph.size, graph.size + len(edit.add)))
        expected.remove_edges_from(edit.unlink)
        expected.add_edges_from(edit.link)
        expected.remove_nodes_from([edit.delete])
        if action == "edge-delete":
            assert expected.number_of_edges() == max(edges - 1, 0)
        if action == "edge-add":
            assert expected.number_of_edges() == min(edges + 1, graph.size * (graph.size - 1) // 2)
        [graph] = (
            GraphPoison((edit,)).applied_to(GraphSet((graph,), np.zeros(1), 2), edit_size=11).graphs
        )
        assert nx.utils.graphs_equal(
            as_networkx(graph), nx.convert_node_labels_to_integers(expected)
        )
        assert list(graph.degree) == [degree for _, degree in expected.degree]
        assert len(graph.features) == graph.size > 0


def test_a_graph_smaller_than_the_subgraph_grows_and_a_last_node_stays(rng):
    lone = Sample(1)
    assert (
        Editor(density=1).edit("subgraph", lone, 0, rng).applied_to(lone).degree.tolist()
        == [9] * 10
    )
    assert Editor().edit("node-delete", lone, 0, rng).applied_to(lone).size == 1


@pytest.mark.parametrize(
    ("proposal", "message"),
    [
        (GraphPoison((Edit(graph=1),)), "not a training graph"),
        (GraphPoison((Edit(graph=0, delete=0),) * 2), "without nodes"),
        (GraphPoison((Edit(graph=0, link=((0, 2),)),)), "does not exist"),
        (GraphPoison((Edit(graph=0, add=(0,) * 12),)), "touches 12 nodes"),
        (GraphPoison((Edit(graph=0, label=2),)), "class that does not exist"),
        (GraphPoison(trigger=Trigger(12, (), 0)), "at most 11 nodes"),
    ],
)
def test_illegal_edits_are_refused(proposal, message):
    with pytest.raises(PoisonError, match=message):
        proposal.applied_to(GraphSet((Sample(2),), np.zeros(1), 2), edit_size=11)


@pytest.mark.parametrize("victim", [GraphGCN(hidden=8), GIN(hidden=8)], ids=lambda v: v.name)
@given(st.integers(0, 9999), st.booleans())
def test_compressed_outputs_and_gradients_equal_plain_pyg(victim, seed, features):
    rng = np.random.default_rng(seed)
    torch.manual_seed(seed)
    graphs = [random_graph(rng, features) for _ in range(4)]
    if not features:
        whole = [family(int(rng.integers(6, 60)), rng) for family in minigc.FAMILIES]
        graphs += whole + [Editor().edit("subgraph", g, 0, rng).applied_to(g) for g in whole]
    ours, theirs = victim.build(1 + features, 3), PlainClassifier(victim.name, 1 + features, 8, 3)
    mine, others = list(ours.parameters()), list(theirs.parameters())
    is_gcn = victim.name == "graph-gcn"
    if is_gcn:  # PyG lists a convolution's bias first, and stores its weight transposed.
        others[:4] = others[1], others[0], others[3], others[2]

    def flipped(index, tensor):
        return tensor.t() if is_gcn and index < 4 else tensor

    for index, (a, b) in enumerate(zip(mine, others, strict=True)):
        b.data = flipped(index, a.data.normal_())
    got, expected = (
        ours(Batch(graphs)),
        theirs(PyGBatch.from_data_list([to_pyg(g, 0) for g in graphs])),
    )
    torch.testing.assert_close(got, expected, rtol=1e-3, atol=1e-3)
    gradients = torch.autograd.grad(got.sum(), mine), torch.autograd.grad(expected.sum(), others)
    for index, (a, b) in enumerate(zip(*gradients, strict=True)):
        assert (a - flipped(index, b)).norm() <= 1e-4 * (1 + a.norm())


def test_large_graphs_shrink_to_a_few_rows(rng):
    for family in minigc.FAMILIES:
        assert max(family(1900, rng).quotient.sizes[:2]) <= 10


def test_centralities_equal_networkx(rng):
    graph = minigc.lollipop(12, rng)
    looped = as_networkx(graph)
    looped.add_edges_from((node, node) for node in range(12))
    pagerank = 12 * np.array(list(nx.pagerank(looped).values()))
    eigenvector = np.array(list(nx.eigenvector_centrality(looped).values()))
    eigenvector /= eigenvector.mean()
    expected = [pagerank.max(), pagerank.min(), eigenvector.max(), eigenvector.min()]
    np.testing.assert_allclose(centralities(graph)[4:], expected, atol=0.01)


TU_FILES = {
    "A": "1, 2\n2, 1\n3, 4\n4, 3\n4, 5\n5, 4\n",
    "graph_indicator": "1\n1\n2\n2\n2\n",
    "graph_labels": "-1\n1\n",
    "node_labels": "7\n3\n3\n3\n7\n",
}


def tu_folder(**changes):
    Path("toy").mkdir(exist_ok=True)
    for part, text in (TU_FILES | changes).items():
        if text is not None:
            Path(f"toy/toy_{part}.txt").write_bytes(text.encode())
    return "toy"


def test_a_tu_folder_reads_the_same_however_it_was_saved():
    clean = load_dataset(tu_folder())
    assert clean.class_names == ("-1", "1")
    assert clean.items.graphs[1].edges().tolist() == [[0, 1], [1, 2]]
    assert clean.items.graphs[0].features.tolist() == [[0, 1], [1, 0]]
    windows = {
        part: "\ufeff" + text.replace("\n", "\r\n") + "\r\n" for part, text in TU_FILES.items()
    }
    assert load_dataset(tu_folder(**windows)).fingerprint == clean.fingerprint


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"A": None}, "toy_A.txt is missing"),
        ({"A": "1, 3\n"}, "row 1 joins nodes of two different graphs"),
        ({"A": "1, 2\n0, 1\n"}, "row 2 has an id outside 1 to 5"),
        ({"A": "1; 2\n"}, "not a table of numbers and commas"),
        ({"A": "1, 2, 3\n"}, "rows and columns"),
        ({"graph_labels": ""}, "is empty"),
        ({"graph_labels": "1\n1\n"}, "at least 2"),
        ({"graph_labels": "1\n2\n1\n"}, "graph 2 .* has no nodes"),
        ({"graph_indicator": "1\n1\n2\n2\n3\n"}, "row 5 has an id outside 1 to 2"),
        ({"node_labels": "1\n"}, "rows and columns"),
        ({"node_labels": None, "node_attributes": "1\nnan\n1\n1\n1\n"}, "NaN"),
    ],
)
def test_a_malformed_tu_folder_is_refused(changes, message):
    with pytest.raises(DataError, match=message):
        load_dataset(tu_folder(**changes))


def test_tu_datasets_download_by_name(server, monkeypatch):
    monkeypatch.setattr("labpoison_rl.sources.TU_URL", server)
    shutil.make_archive("toy", "zip", ".", tu_folder())
    assert load_dataset("tu:collection=toy").fingerprint == load_dataset("toy").fingerprint
    with pytest.raises(DataError, match="Could not download"):
        load_dataset("tu:collection=absent")


def assert_pyg_reads_the_export(exported):
    exported.save("out")
    data, slices, _ = read_tu_data("out", "out")
    graphs = exported.graphs.graphs
    assert data.y.tolist() == exported.graphs.labels.tolist()
    assert slices["edge_index"].diff().tolist() == [graph.degree.sum() for graph in graphs]
    for ours, back in zip(graphs, load_dataset("out").items.graphs, strict=True):
        np.testing.assert_array_equal(ours.edges(), back.edges())


def test_a_tu_folder_with_several_columns_of_labels():
    files = {"node_labels": "7, 0\n3, 0\n3, 1\n3, 2\n7, 2\n", "graph_labels": "0, 5\n0, 4\n"}
    with pytest.raises(DataError, match="--label-column, from 1 to 2"):
        load_dataset(tu_folder(**files))
    data = load_dataset("toy", label_column=2)
    assert data.items.graphs[0].features.tolist() == [[0, 1, 1, 0, 0], [1, 0, 1, 0, 0]]
    PoisonedGraphs(data, np.arange(2), data.items, GraphPoison(())).save("out")
    assert Path("out/out_node_labels.txt").read_text() == files["node_labels"]
    ragged = load_dataset(tu_folder(node_labels="0, 0, 9, 1\n" + "0, 0\n" * 4))
    assert ragged.left_out == ("node labels that change over time are not read",)


def test_the_export_is_a_tu_folder():
    assert_pyg_reads_the_export(poison("minigc:graphs=160", attack="subgraph-backdoor"))


@pytest.mark.parametrize(("name", "size"), [("mutag", 188), ("proteins", 1113)])
def test_real_tu_datasets_read_as_pyg_reads_them(real_data, name, size):
    dataset = load_dataset(name)
    data, slices, _ = read_tu_data(str(real_data / "tu" / name.upper()), name.upper())
    assert (dataset.size, dataset.items.labels.tolist()) == (size, data.y.tolist())
    assert slices["edge_index"].diff().tolist() == [g.degree.sum() for g in dataset.items.graphs]
    x = np.concatenate([graph.inputs for graph in dataset.items.graphs])
    np.testing.assert_array_equal(x, data.x[:, -x.shape[1] :])
    assert_pyg_reads_the_export(poison(dataset, attack="subgraph-backdoor"))
