"""Each kind of file, the roles that a user declares, and the checks that stop a misread."""

import gzip
import json
from pathlib import Path

import networkx as nx
import numpy as np
import pandas as pd
import pytest
from helpers import BRIEF
from scipy import io, sparse

from labpoison_core import DataError, evaluate, load_dataset
from labpoison_core.data import find_nodes
from labpoison_formats import inspect

N = 48
ROWS = np.arange(N)
PAIRS = np.array([(i, (i + step) % N) for step in (3, 7) for i in range(N)])
CLASSES = np.array(["ash", "elm", "oak"])[ROWS % 3]
VECTORS = np.random.default_rng(0).normal(size=(N, 3)).round(2)
STANDARD = (VECTORS - VECTORS.mean(0)) / VECTORS.std(0)
EDGES = pd.DataFrame(PAIRS, columns=["source", "target"])
NODES = pd.DataFrame({"id": ROWS, "label": CLASSES})
ADJACENCY = sparse.coo_array((np.ones(len(PAIRS)), tuple(PAIRS.T)))


def folder(**files):
    """Write `edges_csv=...` as g/edges.csv. The edges and labels have defaults."""
    Path("g").mkdir(exist_ok=True)
    for key, content in ({"edges_csv": EDGES, "labels_csv": NODES} | files).items():
        path = Path("g", ".".join(key.rsplit("_", 1)))
        if isinstance(content, str):
            path.write_text(content)
        elif isinstance(content, np.ndarray):
            np.save(path, content)
        elif content is not None:
            getattr(content, f"to_{path.suffix[1:].replace('xlsx', 'excel')}")(path, index=False)
    return "g"


def assert_is_the_graph(data, has_features=False):
    order = np.argsort(data.node_ids.astype(int))
    assert (data.graph.adjacency[order][:, order] != ADJACENCY + ADJACENCY.T).nnz == 0
    assert (data.labels[order] == ROWS % 3).all()
    assert data.graph.has_features == has_features
    if has_features:
        np.testing.assert_allclose(data.graph.features.toarray()[order], STANDARD, atol=2e-3)


def text(rows, separator=" "):
    return "".join(separator.join(map(str, row)) + "\n" for row in rows)


EDGE_FILES = {
    "snap": (
        "txt",
        "# A graph\n# Nodes: 48 Edges: 96\n# FromNodeId ToNodeId\n" + text(PAIRS, "\t"),
    ),
    "konect": (
        "txt",
        "% sym unweighted\n% 96 48\n" + text(PAIRS[:9]) + "# more\n" + text(PAIRS[9:]),
    ),
    "aligned": ("txt", "".join(f"{a:5} {b:5} \n" for a, b in PAIRS)),
    "networkx": ("edgelist", "".join(f"{a} {b} {{'weight': 2.5}}\n" for a, b in PAIRS)),
    "savetxt": ("txt", "".join(f"{a:.18e} {b:.18e}\n" for a, b in PAIRS)),
    "commented header": ("csv", "# w, target, source\n" + text(np.c_[[1] * 96, PAIRS], ",")),
    "ended by ;": ("csv", text(PAIRS, "\t").replace("\n", ";\n")),
    "ended by ,": ("csv", "source,target\n" + text(PAIRS, ",").replace("\n", ",\n")),
    "R": ("txt", '"from" "to"\n' + "".join(f'"{i}" {a} {b}\n' for i, (a, b) in enumerate(PAIRS))),
    "times": ("csv", "# u,v,time\n" + text(np.c_[PAIRS, 100 + np.arange(96)], ",")),
    "counts": ("csv", "a,b,messages\n" + text(np.c_[PAIRS, np.arange(96) % 40], ",")),
    "source is no end": ("csv", "from,to,source\n" + text(PAIRS, ",").replace("\n", ",web\n")),
    "index": ("csv", pd.DataFrame(PAIRS).reset_index().to_csv(index=False)),
    "pairs": ("npy", PAIRS),
    "edge_index": ("npy", PAIRS.T),
    "matrix": ("npy", ADJACENCY.toarray()),
    "sheet": ("xlsx", EDGES),
    "records": ("json", EDGES.to_json(orient="records")),
    "lines": ("jsonl", EDGES.to_json(orient="records", lines=True)),
    "neighbours": ("json", json.dumps({i: [(i + 3) % N, (i + 7) % N] for i in range(N)})),
}


@pytest.mark.parametrize("kind", EDGE_FILES)
def test_edges_in_each_format(kind):
    suffix, content = EDGE_FILES[kind]
    assert_is_the_graph(load_dataset(folder(**{"edges_csv": None, f"edges_{suffix}": content})))


CELLS = {
    "dgl": lambda row: ", ".join(map(str, row)),
    "list": lambda row: str(row.tolist()),
    "numpy": str,
    "tensor": lambda row: f"tensor({row.tolist()})",
    "postgres": lambda row: "{" + ",".join(map(str, row)) + "}",
    "decimal commas": lambda row: ";".join(map(str, row)).replace(".", ","),
}


@pytest.mark.parametrize("kind", CELLS)
def test_a_vector_in_a_cell(kind):
    nodes = NODES.assign(feat=list(map(CELLS[kind], VECTORS)))
    assert_is_the_graph(load_dataset(folder(labels_csv=nodes)), has_features=True)


@pytest.mark.parametrize(
    "files",
    [
        {"features_npy": VECTORS},
        {"features_json": json.dumps(dict(enumerate(VECTORS.astype(str).tolist())))},
        {"features_xlsx": pd.DataFrame(VECTORS, columns=[*"abc"]).assign(id=ROWS)[::-1]},
        {"features_parquet": NODES[["id"]].assign(v=list(VECTORS.astype(np.float16)))},
        {"features_parquet": NODES[["id"]].assign(v=list((VECTORS * 100).round().astype("i2")))},
        {"labels_csv": text(CLASSES[:, None]), "features_csv": text(VECTORS, ",")},
        {
            "labels_csv": pd.Series(ROWS % 3).to_csv(),
            "features_csv": pd.DataFrame(VECTORS).to_csv(),
        },
        {"labels_csv": pd.Series(CLASSES).to_csv(index=False), "features_npy": VECTORS},
        {"labels_csv": None, "labels_npy": np.eye(3)[ROWS % 3], "features_npy": VECTORS},
        {"labels_csv": None, "labels_npy": ROWS % 3, "features_npy": VECTORS},
    ],
)
def test_features_in_each_format(files):
    assert_is_the_graph(load_dataset(folder(**files)), has_features=True)


def test_lists_of_whole_numbers_are_vectors_or_the_features_present(rng):
    def width(lists):
        return load_dataset(edges=EDGES, labels=NODES.assign(x=lists)).num_features

    assert width([[20 + i % 30, 100 + i * 37] for i in ROWS]) == 2
    assert width([rng.choice(9, 3, replace=False) for _ in ROWS]) == 9
    assert width([",".join(map(str, range(2 + i % 5))) for i in ROWS]) == 6
    assert width([str(["red wine", "tea", "gin"][: 1 + i // 2 % 3]) for i in ROWS]) == 3


def test_a_date_is_one_number():
    dates = pd.Timestamp("2024-01-31") + pd.to_timedelta(VECTORS[:, 0] * 100, "D").round("s")
    for nodes in (NODES.assign(joined=dates), NODES.assign(joined=dates.strftime("%FT%TZ"))):
        found = load_dataset(edges=EDGES, labels=nodes).graph.features.toarray()
        np.testing.assert_allclose(found, STANDARD[:, :1], atol=1e-5)


def test_a_workbook_with_a_sheet_of_each():
    with pd.ExcelWriter("book.xlsx") as book:
        for name, sheet in {"Notes": NODES[:1], "Nodes": NODES, "Edges": EDGES}.items():
            sheet.to_excel(book, sheet_name=name, index=False)
    assert_is_the_graph(data := load_dataset("book.xlsx"))
    assert data.left_out == ("sheets of book.xlsx that are not read: Notes",)


def test_a_matlab_file():
    marks = sparse.csc_array(np.eye(3)[ROWS % 3])
    io.savemat("a.mat", {"Network": ADJACENCY, "Label": ROWS % 3 + 1, "Attributes": STANDARD})
    io.savemat("b.mat", {"links": ADJACENCY, "group": marks, "note": "hello"})
    io.savemat("c.mat", {"network": ADJACENCY, "group": np.ones((N, 3))})
    assert_is_the_graph(load_dataset("a.mat"), has_features=True)
    assert_is_the_graph(data := load_dataset("b.mat"))
    assert data.left_out == ("not read: note",)
    with pytest.raises(DataError, match="several classes"):
        load_dataset("c.mat")


def test_graph_files_as_other_tools_write_them():
    nodes = "".join(
        f'node [ id "{i}" label "t{i // 2 * 2 if i < 4 else i}" kind "{CLASSES[i]}" '
        f"graphics [ x 1 ] {' '.join(f'v {x:e}' for x in VECTORS[i])} ]\n"
        for i in ROWS
    )
    edges = "".join(f'edge [ source "{a}" target "{b}" ]\n' for a, b in [*PAIRS, PAIRS[0]])
    Path("g.gml.gz").write_bytes(gzip.compress(f"graph [ {nodes}{edges} ]".encode()))
    assert_is_the_graph(load_dataset("g.gml.gz"), has_features=True)

    graph = nx.Graph(PAIRS.tolist())
    for node, attributes in graph.nodes(data=True):
        attributes |= {"species": str(CLASSES[node]), "x": node / 2, "y": node % 4 * 30.0}
    nx.write_graphml(graph, "g.graphml")
    assert_is_the_graph(load_dataset("g.graphml"))
    lines = Path("g.graphml").read_text().splitlines()
    Path("g.graphml").write_text("\n".join(x for x in lines if 'attr.name="species"' not in x))
    assert_is_the_graph(load_dataset("g.graphml"))
    Path("g.json").write_text(json.dumps(nx.node_link_data(graph, edges="links")))
    assert_is_the_graph(load_dataset("g.json", ignore_column=["x", "y"]))


def test_several_edge_files_are_joined(cli):
    folder(edges_csv=EDGES[:30], more_csv=text(PAIRS[30:], ";"))
    result = cli("inspect --edges g/edges.csv --edges g/more.csv --labels g/labels.csv --json")
    assert json.loads(result.stdout)["edges"] == len(PAIRS)
    assert "takes one table" in cli("inspect g --labels g/labels.csv --labels g/more.csv").stderr


def test_repeats_add_up_only_if_they_have_weights_and_zeros_are_reported():
    thrice = pd.concat([EDGES, EDGES[:1], EDGES[:1]])
    assert_is_the_graph(load_dataset(edges=thrice, labels=NODES))
    weights = load_dataset(edges=thrice.assign(weight=1), labels=NODES).graph.adjacency
    assert weights.max() / weights.data.min() == pytest.approx(3)
    data = load_dataset(edges=EDGES.assign(weight=[0, 1] * N), labels=NODES)
    assert (data.graph.num_edges, data.left_out[0]) == (N, "48 edges of weight 0 are dropped")


@pytest.mark.parametrize(
    ("written", "options", "classes"),
    [
        (["01", "001", "1"], {}, ("001", "01", "1")),
        (["2.0", "10.0", ""], {}, ("2", "10")),
        (["EU", "AS", "NA"], {}, ("AS", "EU")),
        (["EU", "AS", "NA"], {"missing_label": ""}, ("AS", "EU", "NA")),
        (["C", "Na", "\\N"], {}, ("C", "Na")),
        (["-1", "0", "1"], {"missing_label": -1}, ("0", "1")),
        (["-1", "0", "1"], {"missing_label": ""}, ("-1", "0", "1")),
        (["good", "bad", "todo"], {"missing_label": "todo"}, ("bad", "good")),
    ],
)
def test_classes_keep_their_names(written, options, classes):
    nodes = NODES.assign(label=written * (N // 3))
    assert load_dataset(folder(labels_csv=nodes), **options).class_names == classes


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({"edges_csv": text(ADJACENCY.toarray().astype(int), ",")}, "no edge list"),
        ({"edges_csv": text(np.c_[PAIRS[:N], PAIRS[N:, 1]], ",")}, "adjacency list"),
        ({"edges_csv": "0,3,7\n" * 9 + "1,4\n"}, "line 10: '1,4' has 2 fields"),
        ({"edges_csv": text(np.c_[PAIRS, PAIRS * 1000], ",")}, "--weight-column"),
        ({"edges_csv": EDGES + 1}, "from 0, and the other from 1"),
        ({"edges_csv": EDGES + 40}, "only 8 of its 48 ids"),
        ({"edges_csv": EDGES.astype({"target": float})}, r"'\d+\.0' where .* has '\d+'"),
        ({"edges_csv": EDGES.to_csv(index=False) * 2}, "row 97: the header occurs again"),
        ({"edges_csv": text([*PAIRS, ("from", "to")], ",")}, "'from' looks like part of a header"),
        ({"edges_csv": text([*PAIRS, (3, "NULL")], ",")}, "'NULL' looks like"),
        ({"edges_csv": text([*PAIRS, (3, "1.2E+11")], ",")}, "rounded by a spreadsheet"),
        ({"labels_csv": NODES.to_csv(index=False) + "All rows,48\n"}, "'All rows'"),
        ({"labels_csv": NODES.to_csv(index=False).replace("9,ash", '9,"ash', 1)}, "never closed"),
        ({"labels_csv": NODES.assign(v=["[1.5 ... 2.5]"] * N)}, "whole vector"),
        ({"labels_csv": NODES.assign(v=["1.5 2.5"] * 47 + ["1.5 2 3"])}, "row 48.*Pad"),
        ({"labels_csv": NODES.to_csv(index=False).replace("elm", "elm.", 1)}, "'elm.'.*from 'elm'"),
        ({"labels_csv": pd.Series(ROWS % 3).to_csv(index=False)}, "remove the first row"),
        ({"features_npy": np.r_[VECTORS, VECTORS]}, "96 rows must be the nodes"),
        ({"edges_csv": text([(48, 96), *PAIRS], ",")}, "count the nodes and edges"),
        ({"edges_csv": (EDGES + 1).query("source != 9 and target != 9")}, "the other from 1"),
        ({"split_csv": text(np.c_[ROWS, ROWS % 2], ",")}, "--split-column"),
        ({"features_npy": VECTORS[:40]}, "40 rows must be the nodes 0 to 39"),
        ({"embeddings_pt": "tensors"}, "--ignore-file embeddings.pt"),
        ({"train_txt": "1\n2\n"}, "would not be read"),
        ({"graph_toml": "label_colum = 'x'"}, "Did you mean 'label_column'"),
        ({"edges_csv": None, "edges_xlsx": "no workbook"}, "Cannot read"),
    ],
)
def test_a_misread_is_stopped(files, message):
    with pytest.raises(DataError, match=message):
        load_dataset(folder(**files))


def test_each_of_the_datas_own_splits_is_run_once():
    parts = {
        f"split_{i}": np.roll(np.repeat(["train", "val", "test"], 16), 16 * i) for i in range(3)
    }
    masks = {
        f"{part}_masks": np.array([x == part for x in parts.values()])
        for part in ("train", "val", "test")
    }
    np.savez("g.npz", edges=PAIRS, node_labels=ROWS % 3, **masks)
    for source in ("g.npz", folder(splits_csv=NODES[["id"]].assign(**parts))):
        report = evaluate(source, attack="none", **BRIEF | {"splits": None})
        tested = [report.arrays(row, "fit")["test_nodes"].tolist() for row in report.rows]
        assert tested == [np.flatnonzero(mask).tolist() for mask in masks["test_masks"]]


PARTS = np.repeat(["train", "val", "test"], 16)


@pytest.mark.parametrize(
    "files",
    [
        {"split_csv": text(np.c_[ROWS, PARTS], ",")},
        {"split_json": json.dumps(dict(enumerate(PARTS)))},
        {"labels_csv": NODES.assign(fold=PARTS)},
        {"labels_csv": NODES.assign(val=PARTS == "val", test=PARTS == "test")},
        {f"{part}_mask_npy": part == PARTS for part in PARTS},
        {
            f"{part}_mask_csv": NODES[["id"]].assign(**{f"{part}Mask": part == PARTS})
            for part in PARTS
        },
    ],
)
def test_a_split_is_never_a_feature(files):
    assert_is_the_graph(data := load_dataset(folder(**files)))
    assert data.roles.tolist() == np.repeat([1, 2, 3], 16).tolist()


def test_saving_keeps_a_name_that_both_edges_and_nodes_have():
    folder(
        edges_csv=EDGES.assign(Id=range(96), type="x"), labels_csv=NODES.assign(Type=VECTORS[:, 0])
    )
    assert inspect("g", save=True).columns == inspect("g").columns


UNUSUAL = {
    "edges_csv": EDGES.set_axis(["payer", "payee"], axis=1).assign(sum=ROWS.repeat(2) + 1.5)[
        ["sum", "payee", "payer"]
    ],
    "labels_csv": pd.DataFrame(
        {
            "acct": ROWS,
            "Verdict": CLASSES,
            "by": [*"ab"] * 24,
            "at": "2024-02-01",
            "age": VECTORS[:, 0],
            "memo": "x",
        }
    ),
}
DECLARED = (
    "--edge-columns payer payee --weight-column sum --label-column verdict "
    "--annotator-column by --time-column at --directed"
)


def test_inspect_shows_the_roles_and_saves_them_for_every_command(cli):
    refusal = cli(f"inspect {folder(**UNUSUAL)}").stderr
    assert "--edge-columns" in refusal
    assert "sum (1.5), payee (3), payer (0)" in refusal
    Path("g/graph.toml").write_text("# Mine\n")
    shown = json.loads(cli(f"inspect g {DECLARED} --save --json").stdout)
    assert {key: shown[key] for key in ("nodes", "edges", "features", "unlabeled", "weighted")} == {
        "nodes": N,
        "edges": 2 * N,
        "features": 1,
        "unlabeled": 0,
        "weighted": True,
    }
    assert (shown["classes"], shown["homophily"]) == ({"ash": 16, "elm": 16, "oak": 16}, 0.5)
    assert list(shown["columns"].values()) == [
        *("id", "label", "annotator", "time", "feature", "ignored", "weight", "target", "source")
    ]
    assert "# Mine" in Path("g/graph.toml").read_text()
    again = inspect("g")
    assert (again.columns, again.directed, again.dataset.left_out) == (shown["columns"], True, ())
    assert (again.dataset.annotators[1], again.dataset.times[0]) == ("b", 19754)
    assert (
        "3 classes (ash: 16, elm: 16, oak: 16)"
        in cli("poison --dataset g --attack none --out p.csv").stderr
    )
    assert inspect("g", feature_column="memo", directed=False).features == 2
    assert inspect("g/edges.csv").columns == again.columns


def test_a_declaration_is_for_one_dataset():
    for name in "ab":
        io.savemat(f"{name}.mat", {"A": ADJACENCY, "y": ROWS % 3})
    inspect("a.mat", directed=True, save=True)
    assert (inspect("a.mat").directed, inspect("b.mat").directed) == (True, False)
    with pytest.raises(DataError, match="is for other data"):
        inspect("b.mat", save=True)


@pytest.mark.parametrize(
    "content",
    [
        "30\n7\n",
        "trusted\r\n30\r\n7\r\n",
        ",id\n0,30\n1,7\n",
        "id,\n30,0\n7,1\n",
        ",0\n0,30\n1,7\n",
        "index,node,why\n0,30,seen\n1,7,asked\n",
        '"","x"\n"1",30\n"2",7\n',
        "30,checked twice\n7,fine\n",
    ],
)
def test_a_list_of_ids(small, content):
    Path("sure.csv").write_text(content)
    assert find_nodes(small, ["sure.csv", 2]).tolist() == [30, 7, 2]


@pytest.mark.parametrize(
    ("content", "message"), [("0,30\n1,7\n2,9\n", "both"), ("3O\n7\n", "'3O'")]
)
def test_an_unclear_list_of_ids_is_refused(small, content, message):
    Path("sure.csv").write_text(content)
    with pytest.raises(DataError, match=message):
        find_nodes(small, "sure.csv")


SHAPES = [nx.cycle_graph(4 + i) if i % 2 else nx.path_graph(4 + i) for i in range(8)]
KINDS = ["path", "ring"] * 4
LINKS = pd.DataFrame(
    [(f"g{i}", *edge) for i, g in enumerate(SHAPES) for edge in g.edges],
    columns=["graph_id", "src", "dst"],
)
GRAPHS = pd.DataFrame({"graph_id": LINKS.graph_id.unique(), "label": KINDS})
ATOMS = pd.DataFrame(
    [(f"g{i}", node, node % 3) for i, g in enumerate(SHAPES) for node in g],
    columns=["graph_id", "node_id", "label"],
)
COLLECTIONS = {
    "dgl": ({"edges_csv": LINKS, "graphs_csv": GRAPHS, "nodes_csv": ATOMS}, {}, 3),
    "no nodes": ({"edges_csv": LINKS, "labels_csv": GRAPHS}, {}, 0),
    "declared": (
        {
            "edges_csv": LINKS.rename(columns={"graph_id": "mol"}),
            "labels_csv": GRAPHS.set_axis(["id", "kind"], axis=1),
        },
        {"graph_column": "mol"},
        0,
    ),
    "ids across graphs": (
        {
            "edges_csv": pd.DataFrame(
                {x: LINKS.graph_id + LINKS[x].astype(str) for x in ("src", "dst")}
            ),
            "nodes_csv": ATOMS.assign(node_id=ATOMS.graph_id + ATOMS.node_id.astype(str)),
            "labels_csv": GRAPHS,
        },
        {},
        3,
    ),
    "edges by graph": (
        {
            "edges_json": json.dumps({f"g{i}": list(g.edges) for i, g in enumerate(SHAPES)}),
            "target_csv": GRAPHS.set_axis(["id", "target"], axis=1),
        },
        {},
        0,
    ),
}


def assert_is_the_collection(found, features):
    data = found.dataset
    assert [data.class_names[label] for label in data.items.labels] == KINDS
    for ours, theirs in zip(data.items.graphs, SHAPES, strict=True):
        assert nx.is_isomorphic(nx.Graph(ours.edges().tolist()), theirs)
    assert (found.graphs, found.nodes, found.edges, found.features) == (8, 60, 56, features)


@pytest.mark.parametrize("kind", COLLECTIONS)
def test_a_collection_in_tables(kind):
    files, options, features = COLLECTIONS[kind]
    source = folder(**{"edges_csv": None, "labels_csv": None} | files)
    assert_is_the_collection(inspect(source, **options, save=True), features)
    assert_is_the_collection(inspect(source), features)


def test_a_collection_in_json():
    pairs = list(zip(SHAPES, KINDS, strict=True))
    linked = [nx.node_link_data(g, edges="links") | {"graph": {"label": y}} for g, y in pairs]
    Path("a.json").write_text(json.dumps(linked))
    assert_is_the_collection(inspect("a.json"), 0)
    lines = [
        {"edge_index": np.transpose(g.edges).tolist(), "node_feat": [[v, 1] for v in g], "y": [y]}
        for g, y in pairs
    ]
    Path("b.jsonl").write_text("\n".join(map(json.dumps, lines)))
    assert_is_the_collection(inspect("b.jsonl"), 2)


def test_graph_ids_beside_node_labels_are_asked_about():
    with pytest.raises(DataError, match="--ignore-column graph_id for the former, or --graph-col"):
        load_dataset(folder(edges_csv=LINKS, labels_csv=ATOMS))
