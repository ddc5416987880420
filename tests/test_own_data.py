"""Users' tables and graphs."""

import json
import zipfile
from pathlib import Path

import networkx as nx
import numpy as np
import pandas as pd
import pytest
import torch
from helpers import BRIEF, BRIEF_OPTIONS, assert_same_function, conv_pairs, defense_view
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse
from torch_geometric.data import Data
from torch_geometric.nn import GCNConv

from labpoison_core import (
    GCN,
    DataError,
    NodeDataset,
    evaluate,
    list_methods,
    load_dataset,
    resolve,
)

IDS = ["007", "7", "NA", "1.0", "José", *(f"n{i}" for i in range(25))]
CLASSES = ["thé", "café", "juice"]
NODES = "id,score,city,label\n" + "".join(
    f"{node},{i * 37 % 11 + 0.25},{'ab'[i // 2 % 2]},{CLASSES[i % 3]}\n"
    for i, node in enumerate(IDS)
)
EDGES = "source,target,weight\n" + "".join(
    f"{IDS[i]},{IDS[(i + step) % 30]},{0.5 + i % 4}\n" for step in (1, 3) for i in range(30)
)


def load(nodes=NODES, edges=EDGES, **options):
    Path("mine").mkdir(exist_ok=True)
    Path("mine/nodes.csv").write_bytes(nodes.encode())
    Path("mine/edges.csv").write_bytes(edges.encode())
    return load_dataset("mine", **options)


def content(dataset):
    return dataset.fingerprint, list(dataset.node_ids), dataset.class_names


def with_column(name, values):
    cells = [name, *values]
    return "".join(f"{line},{cell}\n" for line, cell in zip(NODES.splitlines(), cells, strict=True))


def test_tables_give_their_ids_classes_weights_and_features():
    data = load()
    assert (list(data.node_ids), data.roles) == (IDS, None)
    assert [data.class_names[label] for label in data.labels] == CLASSES * 10
    weights = data.graph.adjacency
    assert (weights != weights.T).nnz == 0
    assert weights[1, 2] / weights[0, 1] == pytest.approx(3)
    score, *city = data.graph.features.toarray().T
    expected = np.arange(30) * 37 % 11
    np.testing.assert_allclose(score, (expected - expected.mean()) / expected.std(), atol=1e-6)
    assert [list(column[:4]) for column in city] == [[1, 1, 0, 0], [0, 0, 1, 1]]
    assert load(ignore_column="City").num_features == 1
    assert set(load(unweighted=True).graph.adjacency.data) == {1}


def european(text):
    return text.replace(",", ";").replace(".5\n", ",5\n").replace(".25;", ",25;")


SAVED = {
    "semicolons": european,
    "tabs": lambda text: text.replace(",", "\t"),
    "mark": lambda text: "\ufeff" + text,
    "crlf": lambda text: text.replace("\n", "\r\n"),
    "header": lambda text: text.replace(
        head := text.split("\n")[0], head.upper().replace(",", " , ")
    ),
    "empty rows": lambda text: text.replace(
        "\n", "\n\n" + "," * text.split("\n")[-2].count(",") + "\n"
    ),
    "title": lambda text: "My graph\nexported,today\n\n" + text,
    "no header": lambda text: text.partition("\n")[2],
    "decomposed": lambda text: text.replace("é", "e\u0301", 2),
}


@given(
    st.sets(st.sampled_from(["mark", "crlf", "empty rows", "decomposed", "title"])), st.booleans()
)
def test_ways_of_saving_combine(ways, semicolons):
    nodes, edges = NODES, EDGES
    for way in (
        way for way in ["title", "empty rows", "decomposed", "crlf", "mark"] if way in ways
    ):
        nodes, edges = SAVED[way](nodes), SAVED[way](edges)
    if semicolons:
        nodes, edges = european(nodes), european(edges)
    assert content(load(nodes, edges)) == content(load())


@pytest.mark.parametrize("way", SAVED)
def test_a_file_as_people_save_it_reads_as_the_clean_one(way):
    assert content(load(SAVED[way](NODES), SAVED[way](EDGES))) == content(load())


def test_every_format_gives_the_same_dataset():
    expected = content(load())
    nodes, edges = (
        pd.read_csv(f"mine/{name}.csv", keep_default_na=False) for name in ("nodes", "edges")
    )
    nodes.to_parquet("n.parquet")
    edges.to_parquet("e.parquet")
    graph = nx.Graph()
    graph.add_nodes_from(nodes.set_index("id").to_dict("index").items())
    graph.add_weighted_edges_from(edges.itertuples(index=False))
    nx.write_graphml(graph, "g.graphml")
    renamed = graph.copy()
    for _, attributes in renamed.nodes(data=True):
        attributes["class"] = attributes.pop("label")
    nx.write_gml(renamed, "g.gml")
    for source in (graph, "g.graphml", "g.gml"):
        assert content(load_dataset(source)) == expected
    assert content(load_dataset(edges="e.parquet", labels="n.parquet")) == expected
    assert content(load_dataset(edges=edges, labels=nodes)) == expected
    data = load()
    matrix = load_dataset(data.graph.adjacency, labels=data.labels, features=data.graph.features)
    np.testing.assert_allclose(
        matrix.graph.adjacency.toarray(), data.graph.adjacency.toarray(), 1e-6
    )


def test_sparse_features_come_as_lists_or_as_a_row_each():
    active = {node: sorted({i % 4, 4 + i % 5, i % 7}) for i, node in enumerate(IDS)}
    Path("f.json").write_text(json.dumps(active))
    rows = "".join(f"{node},{feature}\n" for node in IDS for feature in active[node])
    Path("f.csv").write_text("node,feature\n" + rows, "utf-8")
    for file in ("f.json", "f.csv"):
        features = load(features=file, ignore_column=["score", "city"]).graph.features
        assert features.tolil().rows.tolist() == list(active.values())


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("row", range(30)),
        ("user_id", [i * 7919 % 1000 for i in range(30)]),
        ("comment", [f"text {i}" for i in range(30)]),
        ("kind", ["user"] * 30),
        ("seen", [f"{i % 12 + 1}/{i % 5 + 1}/2024" for i in range(30)]),
        ("nothing", [""] * 30),
    ],
)
def test_what_is_no_feature_is_left_out_with_a_warning(name, values, caplog):
    data = load(with_column(name, values))
    assert [part for part in data.left_out if name in part and part in caplog.text]
    assert content(data) == content(load())
    if name != "seen":
        assert load(with_column(name, values), feature_column=name).left_out == ()


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("code", [i % 3 * 10 for i in range(30)]),
        ("old", ["juice", *(CLASSES * 10)[1:]]),
        ("is_tea", [i % 3 == 0 for i in range(30)]),
        ("checked", [*(CLASSES * 7), *[""] * 9]),
        ("banned_on", ["" if i % 3 else f"2024-01-{i + 1:02}" for i in range(30)]),
    ],
)
def test_a_copy_of_the_label_stops_the_load_until_it_is_declared(name, values):
    with pytest.raises(DataError, match=f"--ignore-column {name}, .* --feature-column {name}"):
        load(with_column(name, values))
    assert content(load(with_column(name, values), ignore_column=name)) == content(load())
    assert load(with_column(name, values), feature_column=name).num_features > 3


def test_the_users_own_split_is_kept():
    data = load(with_column("split", ["train"] * 12 + ["Val"] * 6 + ["test"] * 12))
    report = evaluate(data, attack="random", **BRIEF)
    assert list(report.arrays(report.rows[0], "fit")["test_nodes"]) == list(range(18, 30))
    assert data.num_features == 3


def test_a_pandas_index_holds_ids_and_a_rival_column_is_asked_about():
    edges = pd.DataFrame({"a": range(30), "b": np.roll(range(30), 1)})
    nodes = pd.DataFrame({"rank": np.arange(30) * 7 % 30, "label": CLASSES * 10})
    nodes.rename_axis("id").to_parquet("n.parquet")
    for labels in ("n.parquet", nodes.label):
        assert list(load_dataset(edges=edges, labels=labels).node_ids) == list(map(str, range(30)))
    with pytest.raises(DataError, match="Choose with --id-column"):
        load(nodes.to_csv(), edges.to_csv())


def test_gaps_get_a_stated_treatment():
    data = load(NODES.replace("007,0.25,a,thé", "007,NaN,a,"), EDGES + "n1,stranger,1\n")
    assert (data.labels[[0, -1]] == -1).all()
    assert data.graph.features[0, 0] == data.graph.features[[-1]].nnz == 0
    for words in (
        "2 nodes without a label",
        "1 nodes occur only",
        "filled with the mean in: score",
    ):
        assert words in data.describe()


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"nodes": NODES + "n0,1,a,thé\n"}, r"nodes.csv, data row 31.*conflicts.*row 6.*Keep one"),
        ({"nodes": NODES.replace("café", "thé").replace("juice", "thé")}, "At least 2 classes"),
        ({"nodes": NODES.replace("juice", "Juice", 1)}, "only in case"),
        ({"label_column": "score"}, "data row 1.*continuous target"),
        ({"label_column": "lable"}, "Did you mean 'label'"),
        ({"nodes": NODES.replace("label", "kind")}, "Choose with --label-column"),
        ({"nodes": "7;0,5;1,5\n007;0,5;2,5\n"}, "'1,5' in column 3 .*continuous target"),
        ({"nodes": NODES + "n0,1,a,juice\n"}, "data row 31.*there again, with another score"),
        ({"nodes": with_column("train_mask", ["maybe"] * 30)}, "neither true nor false"),
        (
            {
                "edges": EDGES.replace("source,target,weight", "a,b,c")
                .replace("\n", "\nt,")[:-2]
                .replace("a,b,c", "kind,a,b,c")
            },
            "column 'b' holds nodes too.*--edge-columns",
        ),
        ({"nodes": ""}, "nodes.csv is empty"),
        ({"nodes": NODES.replace("4.25", "4.2x", 1)}, "data row 2.*not a plain number"),
        *(
            ({"nodes": with_column("pay", [spelling, "1.5", "2.5"] * 10)}, "not a plain number")
            for spelling in ("(3.5)", "3.5-", "\N{MINUS SIGN}3.5")
        ),
        ({"nodes": with_column("pay", ['"1,200"', *range(29)])}, "thousands comma"),
        ({"nodes": with_column("node", IDS[::-1])}, "Choose with --id-column"),
        ({"edges": EDGES.replace("1.0,", "1,")}, "'1' where .* has '1.0'"),
        ({"edges": "a,b\nx,y\ny,z\n"}, "only 0 of its 30 ids in column 'id'"),
        ({"edges": EDGES + "n1,,1\n"}, "data row 61.*names no node"),
        ({"edges": EDGES + "n1,n9,-1\n"}, "data row 61.*--unweighted"),
    ],
)
def test_bad_tables_get_the_file_the_place_and_the_remedy(change, message):
    with pytest.raises(DataError, match=message):
        load(**change)


def test_an_option_without_effect_is_refused():
    with pytest.raises(DataError, match="--label-column does not apply to demo"):
        load_dataset("demo", label_column="x")


def test_every_command_reads_tables_and_writes_their_ids(cli):
    load()
    files = "--edges mine/edges.csv --labels mine/nodes.csv --ignore-column city"
    assert cli(f"poison {files} --attack degree --out p.csv").exit_code == 0
    written = pd.read_csv("p.csv", keep_default_na=False, dtype=str)
    assert set(written.node) < set(IDS)
    assert set(written.poisoned_label) == set(CLASSES)
    assert cli(f"eval {files} --poison p.csv {BRIEF_OPTIONS}").exit_code == 0
    assert cli(f"certify {files} --defense ridge-sgc --flips 1 --splits 1 --jobs 1").exit_code == 0
    assert "no node nobody" in cli(f"target {files} --node nobody").stderr


@pytest.fixture(scope="module")
def one_way():
    rng = np.random.default_rng(0)
    weights = sparse.random_array((60, 60), density=0.08, rng=rng)
    weights = sparse.coo_array(sparse.triu(weights, 1) + sparse.tril(weights, -9))
    weights.data /= weights.data.mean()
    edges = torch.tensor(np.stack(weights.coords)).long()
    x, y = torch.tensor(rng.random((60, 5))).float(), torch.arange(60) % 3
    return Data(x=x, y=y, edge_index=edges, edge_weight=torch.tensor(weights.data))


def test_the_gcn_on_directed_weighted_edges_is_pygs(one_way):
    class Theirs(torch.nn.Module):
        def __init__(self):
            super().__init__()
            self.first, self.second = GCNConv(5, 64), GCNConv(64, 3)

        def forward(self, x, _):
            edges = one_way.edge_index, one_way.edge_weight.float().double()
            return self.second(self.first(x, *edges).relu(), *edges)

    data, theirs = load_dataset(one_way, directed=True), Theirs()
    ours = GCN().untuned().build(defense_view(data))
    pairs = conv_pairs(ours.first, theirs.first) + conv_pairs(ours.second, theirs.second)
    assert_same_function(ours, theirs, pairs, data.graph, np.arange(0, 60, 7), tolerance=1e-5)


def test_every_method_runs_on_directed_weighted_edges(one_way):
    data = load_dataset(one_way, directed=True)
    brief = {"lp": ":steps=3", "sift-aware": ":steps=1", "rtgnn": ":epochs=3", "nrgnn": ":epochs=3"}
    names = {
        kind: [
            item["name"] + brief.get(item["name"], ":steps=2" * item["name"].startswith("meta"))
            for item in list_methods(kind)
            if resolve(kind, item["name"]).task == "node" and item["name"] != "exhaustive"
        ]
        for kind in ("attack", "defense")
    }
    once = {"splits": 1, "folds": 1, "pitfalls": "p5", "jobs": 1}
    assert evaluate(data, attack=names["attack"], defense="gcn:epochs=2", **once).causes == []
    assert evaluate(data, attack="none", defense=names["defense"], **once).causes == []


def test_sizes_past_the_limits_are_refused_unread():
    with zipfile.ZipFile("bomb.npz", "w") as archive, archive.open("labels.npy", "w") as file:
        header = {"descr": "<i8", "fortran_order": False, "shape": (10**12,)}
        np.lib.format.write_array_header_1_0(file, header)
    with pytest.raises(DataError, match=r"labels\.npy.*limit of 8 GiB"):
        load_dataset("bomb.npz")
    with pytest.raises(DataError, match="nodes, and the limit"):
        load_dataset(sparse.coo_array((10**10, 10**10)), labels=[0, 1])
    with pytest.raises(DataError, match="features, and the limit"):
        NodeDataset.from_arrays("x", np.eye(2), [0, 1], features=sparse.csr_array((2, 10**11)))


def test_a_pyg_dataset_goes_by_name():
    assert load_dataset("pyg:KarateClub").size == 34
    with pytest.raises(DataError, match="Planetoid/NAME"):
        load_dataset("pyg:Planetoid")


@pytest.mark.parametrize(
    ("name", "options", "shape"),
    [
        ("lastfm_asia", {}, (7624, 7624, 18)),
        ("linqs_cora", {}, (2708, 1433, 7)),
        ("twitch_ptbr", {"label_column": "mature"}, (1912, 1453, 2)),
        ("football.gml", {}, (115, 115, 12)),
    ],
)
def test_graphs_as_people_keep_them(real_data, name, options, shape):
    data = load_dataset(real_data / "own-files" / name, **options)
    assert (data.size, data.num_features, data.num_classes) == shape


@pytest.mark.parametrize("suffix", ["csv", "parquet"])
def test_neither_the_folders_name_nor_a_header_row_changes_the_labels(suffix):
    folder = Path("env=prod")
    folder.mkdir()
    tables = {
        "edges": pd.DataFrame({"source": range(29), "target": range(1, 30)}),
        "labels": pd.DataFrame({"id": range(30), "label": ["cat", "dog", "?"] * 10}),
    }
    for name, table in tables.items():
        getattr(table, f"to_{suffix}")(folder / f"{name}.{suffix}", index=False)
    data = load_dataset(folder)
    assert (data.size, data.graph.has_features, data.class_names) == (30, False, ("cat", "dog"))
    assert data.labels.tolist() == [0, 1, -1] * 10
