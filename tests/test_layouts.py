"""Random graphs in random ordinary layouts read back equal, or are refused for the true cause."""

import csv
import gzip
import io
import json
import re
import shutil
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from labpoison_core import DataError, load_dataset

IDS = {
    "numbers": str,
    "from one": lambda i: str(i + 1),
    "sparse": lambda i: str(i * 7919 % 100_003),
    "padded": lambda i: f"{i:04}",
    "words": lambda i: f"üser-{i}",
    "blanks": lambda i: f"Node no. {i}",
}
CLASSES = [["0", "1", "2"], ["007", "010", "020"], ["spam", "not spam"], ["y", "n"], ["-1", "1"]]
EDGE_HEADERS = [None, ["source", "target"], ["FROM", "TO"], ["user", "friend"], ["node", "node"]]
NODE_HEADERS = [None, ["id", "label"], ["Node ID", "Class"], ["user", "target"]]
TEXT = {"csv": ",", "tsv": "\t", "CSV": ";", "txt": " ", "csv.gz": ","}


@dataclass
class Truth:
    ids: list
    labels: dict
    edges: dict
    features: np.ndarray


@st.composite
def graphs(draw):
    rng = np.random.default_rng(draw(st.integers(0, 2**30)))
    size, classes = draw(st.integers(30, 70)), draw(st.sampled_from(CLASSES))
    ids = [IDS[kind](i) for kind in [draw(st.sampled_from(list(IDS)))] for i in range(size)]
    ids = rng.permutation(ids).tolist() if draw(st.booleans()) else ids
    linked = rng.permutation(ids)[draw(st.integers(0, 3)) :].tolist()
    pairs = [*pairwise(linked), *rng.choice(linked, (size, 2)).tolist()]
    distinct = {frozenset(pair): tuple(pair) for pair in pairs if pair[0] != pair[1]}.values()
    weights = draw(st.sampled_from([[1], [1, 2, 7], [0.5, 1.25]]))
    names = [*classes * 8, *rng.choice(classes + [""] * draw(st.integers(0, 2)), size)][:size]
    return Truth(
        ids,
        dict(zip(ids, rng.permutation(names).tolist(), strict=True)),
        {pair: rng.choice(weights).item() for pair in distinct},
        rng.normal(size=(size, draw(st.sampled_from([0, 1, 3])))).round(3),
    )


def write(draw, stem, header, rows, spoil=lambda rows: rows, suffixes=(*TEXT, "parquet", "xlsx")):
    suffix = draw(st.sampled_from([x for x in suffixes if header or x != "parquet"]))
    path = Path("g", f"{stem}.{suffix}")
    if suffix == "parquet":
        names = header if header[0] != header[1] else ["a", "b", *header[2:]]
        return pd.DataFrame(rows, columns=names).replace("", None).to_parquet(path)
    if header and draw(st.booleans()):
        header, rows = ["", *header], [[number, *row] for number, row in enumerate(rows)]
    lines = [*([header] if header else []), *spoil(rows)]
    if suffix == "xlsx":
        return pd.DataFrame(lines).to_excel(path, header=False, index=False)
    text, end = io.StringIO(), draw(st.sampled_from(["\n", "\r\n", "\r", "\r\r\n"]))
    is_quoted = suffix == "txt" or draw(st.booleans())
    if suffix == "txt" and all(cell != "" for line in lines for cell in line):
        is_quoted = False
    quoting = csv.QUOTE_NONNUMERIC if is_quoted else csv.QUOTE_MINIMAL
    csv.writer(text, delimiter=TEXT[suffix], lineterminator=end, quoting=quoting).writerows(lines)
    top = draw(
        st.sampled_from(["", "\ufeff", f"# Exported data{end}# of 2 kinds{end}", f"Title{end}"])
    )
    data = (top + text.getvalue() + end * draw(st.integers(0, 2))).encode()
    return path.write_bytes(gzip.compress(data) if suffix.endswith(".gz") else data)


def write_graph(draw, truth, **node_options):
    shutil.rmtree("g", ignore_errors=True)
    Path("g").mkdir()
    is_weighted = set(truth.edges.values()) != {1}
    header = draw(st.sampled_from(EDGE_HEADERS))
    rows = [[*pair, weight][: 2 + is_weighted] for pair, weight in truth.edges.items()]
    write(draw, "edges", header and [*header, "weight"][: 2 + is_weighted], rows)
    header, width = draw(st.sampled_from(NODE_HEADERS)), truth.features.shape[1]
    vectors = truth.features.tolist()
    place = draw(st.sampled_from(["columns", "cell", "table", "json"])) if width else "columns"
    names, cells = [f"f{i}" for i in range(width)], vectors
    if place == "table":
        rows = [[node, *vector] for node, vector in zip(truth.ids, vectors, strict=True)]
        write(draw, "features", header and [header[0], *names], rows[::-1])
    if place == "json":
        Path("g/features.json").write_text(json.dumps(dict(zip(truth.ids, vectors, strict=True))))
    if place == "cell":
        names, cells = ["vector"], [[str(vector)] for vector in vectors]
    elif place != "columns":
        names, cells = [], [[] for _ in vectors]
    rows = [[node, *own, truth.labels[node]] for node, own in zip(truth.ids, cells, strict=True)]
    write(draw, "nodes", header and [header[0], *names, header[1]], rows, **node_options)


def answer_to_two_id_columns():
    """Beside ids that are small numbers, the numbers of the rows could be the ids too."""
    try:
        load_dataset("g")
    except DataError as error:
        if re.search(r"both 'user' and '(unnamed_1|__index_level_0__)' could be", str(error)):
            return {"id_column": "user"}
    return {}


@settings(max_examples=150)
@given(graphs(), st.data())
def test_a_graph_reads_back_equal(truth, data):
    write_graph(data.draw, truth)
    found = load_dataset("g", **answer_to_two_id_columns())
    ids = found.node_ids.tolist()
    assert ids == truth.ids
    assert [[*found.class_names, ""][label] for label in found.labels] == [*truth.labels.values()]
    expected = np.zeros((len(ids), len(ids)))
    for (source, target), weight in truth.edges.items():
        expected[ids.index(source), ids.index(target)] = weight
    expected += expected.T
    scale = expected[expected > 0].mean()
    np.testing.assert_allclose(found.graph.adjacency.toarray() * scale, expected, 1e-5)
    assert found.graph.has_features == bool(truth.features.size)
    if truth.features.size:
        standard = (truth.features - truth.features.mean(0)) / truth.features.std(0)
        np.testing.assert_allclose(found.graph.features.toarray(), standard, atol=1e-5)


FAULTS = {
    "fields, where most rows have": lambda rows: [*rows[:9], [*rows[9], "more"], *rows[10:]],
    "'Total'": lambda rows: [*rows, [*["Total"] * (len(rows[0]) - 1), len(rows)]],
}


@given(graphs(), st.data(), st.sampled_from(list(FAULTS)))
def test_a_fault_is_refused_with_its_cause(truth, data, cause):
    write_graph(data.draw, truth, spoil=FAULTS[cause], suffixes=TEXT)
    with pytest.raises(DataError, match=cause):
        load_dataset("g", **answer_to_two_id_columns())
