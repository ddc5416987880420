"""Graphs with attributes: NetworkX objects, GML, GraphML and node-link JSON."""

import html
import io
import re
import warnings
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any
from xml.etree import ElementTree

import numpy as np
import pyarrow as pa

from labpoison_core import DataError, NodeDataset
from labpoison_core.data import Dataset, ReadOptions
from labpoison_formats.assembly import assemble, read_tables
from labpoison_formats.collection import from_graph_records
from labpoison_formats.edges import Edges, read_edges
from labpoison_formats.files import check_size, from_records, read_json
from labpoison_formats.identity import Nodes
from labpoison_formats.opening import declare
from labpoison_formats.record import Record
from labpoison_formats.table import Table, column_of
from labpoison_formats.text import read_bytes

MAX_BYTES = 2**29  # The parsers need some twenty times a file's size in memory.
Attributes = dict[Any, Any]

_KEY = "(node)"
_DRAWING = ("x", "y", "z", "size", "r", "g", "b")  # As Gephi writes them.
_OPTIONS = "id_column label_column weight_column feature_column ignore_column split_column"
_OPTIONS += " annotator_column time_column missing_label"
_GML_LIST = re.compile(r'"[^"]*"|\b(\w+) [-+.\d]\S*(?:\s+\1 [-+.\d]\S*)+')
_GML_TEXT_ID = re.compile(r'"[^"]*"|\b(id|source|target) +("[^"]*"|[^\W\d]\w*)')


def read_gml(path: Path, reading: ReadOptions) -> NodeDataset:
    """Read with igraph, which accepts what NetworkX refuses: repeated edges, NaN and 1e-05."""
    import igraph

    check_size(path, MAX_BYTES)
    text, names = _standard_gml(read_bytes(path, MAX_BYTES).decode())
    with TemporaryDirectory() as scratch, warnings.catch_warnings(action="ignore"):
        (copy := Path(scratch, "graph.gml")).write_text(text, "utf-8")
        try:
            graph = igraph.Graph.Read_GML(str(copy))
        except igraph.InternalError as error:
            cause = str(error).partition(": ")[2].partition(" --")[0]
            raise DataError(f"Cannot read {path} as GML: {cause}") from None

    def attributes(item: Any) -> Attributes:
        values = item.attributes().items()
        return {key: html.unescape(x) if isinstance(x, str) else x for key, x in values}

    nodes = list(map(attributes, graph.vs))
    ids = [names.get(number := node.pop("id", None), number) for node in nodes]
    titles = {str(node.get("label", "")) for node in nodes} - {"", "nan"}
    is_free = "label" not in (reading.label_column, *reading.feature_column)
    if is_free and len(titles) == len(nodes) and not reading.id_column:
        ids = [node.pop("label") for node in nodes]
    links = [(edge.source, edge.target, attributes(edge)) for edge in graph.es]
    return _from_attributes(str(path), ids, nodes, links, graph.is_directed(), reading, True)


def _standard_gml(text: str) -> tuple[str, dict[int, str]]:
    """Rewrite what other tools write and the standard lacks: ids that are text, and lists.

    A list repeats its key. Return the text, and the id that each new number stands for.
    """
    numbers: dict[str, int] = {}

    def numbered(match: re.Match[str]) -> str:
        if not match[1]:
            return match[0]
        return f"{match[1]} {numbers.setdefault(match[2].strip(chr(34)), -1 - len(numbers))}"

    def joined(match: re.Match[str]) -> str:
        return f'{match[1]} "[{", ".join(match[0].split()[1::2])}]"' if match[1] else match[0]

    text = _GML_LIST.sub(joined, _GML_TEXT_ID.sub(numbered, text))
    return text, {number: html.unescape(name) for name, number in numbers.items()}


def read_graphml(path: Path, reading: ReadOptions) -> NodeDataset:
    """Read with NetworkX, since igraph takes a missing boolean for false."""
    import networkx as nx

    check_size(path, MAX_BYTES)
    try:
        source = io.BytesIO(read_bytes(path, MAX_BYTES)) if path.suffix.lower() == ".gz" else path
        graph = nx.parse_graphml(_plain_graphml(ElementTree.parse(source).getroot()))
    except Exception as error:  # Its parsers let through whatever a damaged file causes.
        raise DataError(f"Cannot read {path} as GraphML: {error}.") from None
    return from_networkx(graph, reading, str(path), is_file=True)


def _plain_graphml(root: ElementTree.Element) -> bytes:
    """Drop yEd's drawing, and declare the keys that Neo4j uses without doing so."""
    declared = {key.get("id") for key in root.iterfind("{*}key")}
    for element in (*root.iterfind(".//{*}node"), *root.iterfind(".//{*}edge")):
        for data in element.findall("{*}data"):
            if len(data):
                element.remove(data)
            elif (key := data.get("key", "")) not in declared:
                declared.add(key)
                about = {"id": key, "attr.name": key, "attr.type": "string"}
                root.insert(0, ElementTree.Element(data.tag.removesuffix("data") + "key", about))
    if not root.tag.startswith("{"):
        root.set("xmlns", "http://graphml.graphdrawing.org/xmlns")
    return ElementTree.tostring(root)


def read_graph_json(path: Path, reading: ReadOptions) -> Dataset:
    """Read one graph in node-link form, a list of graphs, or else a table of edges."""
    value = read_json(path)
    if isinstance(value, dict) and isinstance(value.get("graphs"), list):
        value = value["graphs"]
    first = value[0] if isinstance(value, list) and value else value
    if not (isinstance(first, dict) and first.keys() & {"links", "edges", "edge_index"}):
        return read_tables(path, reading)
    if isinstance(value, list):
        return from_graph_records(str(path), value, reading)
    try:
        nodes = [dict(node) for node in value["nodes"]]
        ids = [node.pop("id", number) for number, node in enumerate(nodes)]
        row = {str(node): number for number, node in enumerate(ids)}
        edges = map(dict, value.get("links", value.get("edges")))
        links = [(row[str(x.pop("source"))], row[str(x.pop("target"))], x) for x in edges]
    except (KeyError, TypeError, ValueError) as error:
        raise DataError(
            f"{path} needs 'nodes' with an id each, and 'links' whose source and target are among "
            f"them ({type(error).__name__}: {error})."
        ) from None
    return _from_attributes(str(path), ids, nodes, links, value.get("directed", True), reading)


def from_networkx(
    graph: Any, reading: ReadOptions, name: str = "graph", is_file: bool = False
) -> NodeDataset:
    node_default, edge_default = (graph.graph.get(f"{x}_default", {}) for x in ("node", "edge"))
    row = {node: number for number, node in enumerate(graph)}
    nodes = [node_default | attributes for _, attributes in graph.nodes(data=True)]
    links = [(row[a], row[b], edge_default | rest) for a, b, rest in graph.edges(data=True)]
    ids = list(map(str, graph))
    return _from_attributes(name, ids, nodes, links, graph.is_directed(), reading, is_file)


def _from_attributes(
    name: str,
    ids: list[Any],
    nodes: list[Attributes],
    links: list[tuple[int, int, Attributes]],
    is_directed: bool,
    reading: ReadOptions,
    may_be_drawn: bool = False,
) -> NodeDataset:
    """Read the attributes of the nodes, and of the edges, as the columns of tables."""
    reading.allow(_OPTIONS, "a graph with attributes")
    if not nodes:
        raise DataError(f"{name} has no nodes.")
    if reading.directed and not is_directed:
        raise DataError(f"--directed does not apply to {name}, which is undirected.")
    record = Record()
    table = from_records(
        name, [{_KEY: x} | node for x, node in zip(ids, nodes, strict=True)], "nodes"
    )
    ends = [{"(from)": a, "(to)": b} | rest for a, b, rest in links]
    edge_tables = [from_records(name, ends, "edges")] if ends else []
    declare([table], edge_tables, reading)
    [key] = table.with_role("id") or [table.assign(_KEY, "id")]
    table.roles.setdefault(_KEY, "ignored")
    if table.distinct(key) < len(table):
        raise table.question(
            f"each node needs an id of its own, and '{key}' repeats or is empty.", "--id-column"
        )
    if may_be_drawn:
        _leave_out_drawing(table, record)
    keyed = Nodes(table, table.text(key), key)
    edges = Edges(name, keyed.ids[:0], np.empty((2, 0), np.intp))
    for edge_table in edge_tables:
        edges = _edges(edge_table, keyed, reading, record)
    dataset = assemble(name, edges, [keyed], reading, record)
    return record.attached_to(dataset, [table, *edge_tables])


def _leave_out_drawing(table: Table, record: Record) -> None:
    """In a graph file, `label` is often a title and `y` a coordinate, and not the class."""
    scalars = {
        name for name, column in table.columns.items() if not pa.types.is_nested(column.type)
    }
    free = table.scalars
    drawing = [name for name in free if name in _DRAWING and {"x", "y"} <= scalars and "y" in free]
    drawing += ["label"] if "label" in free and 2 * table.distinct("label") > len(table) else []
    for name in drawing if set(table.free) - set(drawing) else ():
        table.assign(name, "ignored")
        record.warn("left out as part of the drawing (--feature-column keeps one)", name)


def _edges(table: Table, nodes: Nodes, reading: ReadOptions, record: Record) -> Edges:
    """An edge without a weight has the weight 1."""
    for end in ("(from)", "(to)"):
        table.columns[end] = nodes.ids.take(table.columns[end].cast(pa.int64()))
    for name in table.scalars:
        if name in ("weight", "value", reading.weight_column):
            table.columns[name] = table.columns[name].fill_null(column_of([1])[0])
    declared = replace(reading, edge_columns=("(from)", "(to)"))
    return read_edges([table], declared, record)
