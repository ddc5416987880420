"""NetworkX graphs, and the files that it reads."""

from collections import Counter
from pathlib import Path
from typing import Any

import networkx as nx
import numpy as np
import pyarrow as pa

from labpoison_core import DataError, NodeDataset
from labpoison_core.data import ReadOptions
from labpoison_formats.assembly import assemble
from labpoison_formats.cells import weights_of
from labpoison_formats.edges import Edges
from labpoison_formats.identity import Nodes
from labpoison_formats.tables import Table, check_size, plain

MAX_BYTES = 2**29  # NetworkX needs some twenty times a file's size in memory.
_KEY = "(node)"


def read_graph_file(path: Path, reading: ReadOptions) -> NodeDataset:
    check_size(path, MAX_BYTES)
    is_gml = path.suffix.lower() == ".gml"
    try:
        graph = nx.parse_gml(path.read_text("utf-8-sig"), None) if is_gml else nx.read_graphml(path)
    except Exception as error:  # Its parsers let through whatever a damaged file causes.
        raise DataError(
            f"Cannot read {path} as {'GML' if is_gml else 'GraphML'}: {error}."
        ) from None
    titles = nx.get_node_attributes(graph, "label")
    if is_gml and not reading.id_column and len(set(map(str, titles.values()))) == len(graph):
        graph = nx.relabel_nodes(graph, {n: str(graph.nodes[n].pop("label")) for n in graph})
    return from_networkx(graph, reading, str(path))


def from_networkx(graph: Any, reading: ReadOptions, name: str = "graph") -> NodeDataset:
    """Read the attributes of the nodes as the columns of a table."""
    reading.allow("id_column label_column ignore_column", "a graph with attributes")
    if not len(graph):
        raise DataError(f"{name} has no nodes.")
    defaults = graph.graph.get("node_default", {})
    records = [defaults | attributes for _, attributes in graph.nodes(data=True)]
    keys = dict.fromkeys(key for record in records for key in record)
    columns = {plain(str(key)): _column([record.get(key) for record in records]) for key in keys}
    table = Table(name, {_KEY: pa.array(map(str, graph))} | columns, True)
    nodes = Nodes(table, table.named(reading.id_column) if reading.id_column else _KEY)
    ids = dict(zip(graph, nodes.ids.to_pylist(), strict=True))
    for node, times in Counter(ids.values()).most_common(1):
        if times > 1 or None in ids.values():
            raise DataError(f"{name}: each node needs a unique id, which '{node}' is not.")
    if reading.id_column:
        del table.columns[_KEY]
    return assemble(name, _edges(graph, ids, name, reading), [nodes], reading)


def _edges(graph: Any, ids: dict[Any, str], name: str, reading: ReadOptions) -> Edges:
    links = list(graph.edges(data=True))
    if reading.directed and not graph.is_directed():
        raise DataError(f"--directed does not apply to {name}, which is undirected.")
    sources, targets = (pa.array([ids[link[end]] for link in links], pa.string()) for end in (0, 1))
    for key in () if reading.unweighted else ("weight", "value"):
        if any(key in attributes for *_, attributes in links):
            default = graph.graph.get("edge_default", {}).get(key, 1)
            cells = _column([attributes.get(key, default) for *_, attributes in links])
            return Edges(name, sources, targets, weights_of(Table(name, {key: cells}, True), key))
    return Edges(name, sources, targets)


def _column(values: list[Any]) -> Any:
    """Return vectors as lists, and all else as text, which may mix types."""
    values = [x.tolist() if hasattr(x, "tolist") else x for x in values]
    if any(isinstance(value, list | tuple) for value in values):
        return pa.array([None if x is None else np.ravel(x).tolist() for x in values])
    return pa.array([None if x is None else str(x).strip() or None for x in values], pa.string())
