"""Collections of labelled graphs, in tables with a column of graph ids or in JSON."""

from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from labpoison_core import DataError
from labpoison_core.data import Dataset, ReadOptions
from labpoison_formats.cells import ids_in
from labpoison_formats.edges import Edges, joined, read_edges
from labpoison_formats.features import Features
from labpoison_formats.files import from_records
from labpoison_formats.identity import Nodes
from labpoison_formats.labels import read_labels
from labpoison_formats.names import GRAPHS, ID, LABELS, plain
from labpoison_formats.opening import declare
from labpoison_formats.record import Record
from labpoison_formats.table import Column, Table, first_row

_IN_GRAPH = " of graph "
_OPTIONS = "edges labels features id_column label_column edge_columns feature_column ignore_column"
_OPTIONS += " weight_column graph_column missing_label ignore_file"


def holds_graphs(edges: list[Table], tables: list[Table], reading: ReadOptions) -> bool:
    """Return whether the labels are of whole graphs, and mark each column of graph ids if so."""
    names = [plain(reading.graph_column)] if reading.graph_column else GRAPHS
    keys = {table: key for table in (*tables, *edges) if (key := table.first_of(names))}
    labels, in_edges = tables[0], keys.get(edges[0])
    if reading.graph_column and not keys:
        labels.assign(reading.graph_column, "graph")
    has_row_each = labels in keys and labels.distinct(keys[labels]) == len(labels) and len(keys) > 1
    # In JSON, pairs under each id are a graph's edges, unless those ids are the nodes themselves.
    is_json = in_edges and ".json" in str(edges[0].path).lower()
    is_json = is_json and edges[0].distinct(in_edges or "") != edges[0].distinct(edges[0].free[1])
    if not (reading.graph_column or has_row_each or is_json):
        if in_edges and edges[0].distinct(in_edges) > 1:
            raise edges[0].question(
                "is this one graph with labelled nodes, or a collection of labelled graphs?",
                f"--ignore-column {in_edges} for the former, or --graph-column {in_edges}",
            )
        return False
    if labels not in keys:
        keys[labels] = (
            labels.with_role("id") or [*filter(ID.fullmatch, labels.free), *labels.columns]
        )[0]
        labels.roles.pop(keys[labels], None)
    for table, key in keys.items():
        table.assign(key, "graph")
    return True


def read_collection(
    name: str, links: list[Table], tables: list[Table], reading: ReadOptions, record: Record
) -> Dataset:
    """The first of `tables` has the labels, in a row for each graph or for each node."""
    try:
        from labpoison_rl.data import GraphDataset
        from labpoison_rl.sample import split_into_samples
    except ImportError:
        raise DataError(f"{name} is a collection of graphs, which needs labpoison-rl.") from None

    reading.allow(_OPTIONS, "a collection of graphs")
    main = tables[0]
    by_graph = Nodes(main, _graphs(main), None)
    has_row_each = len(pc.unique(by_graph.ids)) == len(main)
    is_local = bool(links[0].with_role("graph"))  # Then a node's id may recur in another graph.
    nodes = [_keyed(table, is_local) for table in tables[has_row_each:]]
    labels = read_labels(by_graph, reading.missing_label, record)
    if has_row_each and main.free:
        record.warn("columns of the graphs that are not read", *main.free)
    edges = read_edges(links, replace(reading, unweighted=False), record)
    if edges.weights is not None and np.ptp(edges.weights) and not reading.unweighted:
        record.warn("the weights of a collection's edges are not read")
    owners = [(each.ids, _graphs(each.table)) for each in nodes if each.table.with_role("graph")]
    if is_local:
        graphs = joined([_graphs(table) for table in links])
        ends = [_within(edges.nodes.take(end), graphs) for end in edges.pairs]
        edges = Edges.of(edges.path, *ends)
        owners += [(end, graphs) for end in ends]
    if not owners:
        raise links[0].question("which column holds the graph of each edge?", "--graph-column")
    ids = pc.unique(joined([*(each.ids for each in nodes), edges.nodes]))
    listed, graphs = (joined(columns) for columns in zip(*owners, strict=True))
    if (row_of_node := pc.index_in(ids, listed)).null_count:
        node = ids[first_row(row_of_node.is_null())]
        raise DataError(f"{name}: no table says which graph the node '{node}' is in. Add its row.")
    graph_ids = pc.unique(joined([by_graph.ids, graphs]))
    graph_of = pc.index_in(graphs.take(row_of_node), graph_ids).to_numpy()
    if not (graph_of[pc.index_in(listed, ids)] == pc.index_in(graphs, graph_ids).to_numpy()).all():
        raise DataError(f"{name}: a node id occurs in two graphs. Add the graph to each edge.")
    pairs = np.stack(edges.ends(ids), 1)
    if len(across := np.flatnonzero(graph_of[pairs[:, 0]] != graph_of[pairs[:, 1]])):
        raise DataError(f"{edges.path}: data row {across[0] + 1} joins nodes of two graphs.")
    classes = np.full(len(graph_ids), -1)
    known = labels.codes >= 0
    classes[pc.index_in(by_graph.ids, graph_ids).to_numpy()[known]] = labels.codes[known]
    if len(empty := np.setdiff1d(np.flatnonzero(classes >= 0), graph_of)):
        raise DataError(
            f"{main.path}: the graph '{graph_ids[empty[0]]}' has no node or edge. Remove its row, "
            f"or write its id as {edges.path} does."
        )
    features = Features(ids, classes[graph_of], record)
    for each in nodes:
        _as_categories(each.table)
        features.add(each)
    matrix = None if features.matrix is None else features.matrix.toarray()
    samples = split_into_samples(graph_of, len(graph_ids), pairs, matrix)
    if unlabeled := int((classes < 0).sum()):
        record.warn(f"{unlabeled} graphs without a label are not read")
    kept = np.flatnonzero(classes >= 0)
    dataset = GraphDataset.of(name, [samples[index] for index in kept], classes[kept])
    return record.attached_to(replace(dataset, class_names=tuple(labels.names)), [*tables, *links])


def from_graph_records(name: str, records: list[dict[str, Any]], reading: ReadOptions) -> Dataset:
    """Read a JSON object for each graph: in node-link form, or with PyG's ``edge_index``."""
    graphs, nodes, edges = [], [], []
    for index, entry in enumerate(records):
        rest, graph = dict(entry), {"graph_id": index}
        try:
            own_nodes, own_edges = _parts(rest)
        except (TypeError, ValueError, KeyError) as error:
            raise DataError(f"{name}: cannot read graph {index} (from 0): {error}.") from None
        nodes += [node | graph for node in own_nodes]
        edges += [edge | graph for edge in own_edges]
        rest |= rest.pop("graph") if isinstance(rest.get("graph"), dict) else {}
        single = {k: x[0] if isinstance(x, list) and len(x) == 1 else x for k, x in rest.items()}
        graphs.append(
            {k: x for k, x in single.items() if k not in ("directed", "multigraph")} | graph
        )
    tables = [from_records(name, graphs, "labels")]
    tables += [from_records(name, nodes, "features")] if nodes else []
    links = [from_records(name, edges, "edges")]
    for table in (*tables, *links):
        table.assign("graph_id", "graph")
    declare(tables, links, reading)
    return read_collection(name, links, tables, reading, Record())


def _parts(graph: dict[str, Any]) -> tuple[list[dict[str, Any]], list[dict[str, Any]]]:
    """Take the nodes and the edges out of a graph's object."""
    if "edge_index" in graph:
        ends = graph.pop("edge_index")
        edges = list(zip(*ends, strict=True)) if len(ends) == 2 else ends
    else:
        edges = graph.pop("links" if "links" in graph else "edges")
    vectors = next((graph.pop(key) for key in ("x", "node_feat", "features") if key in graph), None)
    size = graph.pop("num_nodes", len(vectors or ()))
    nodes = [x if isinstance(x, dict) else {"id": x} for x in graph.pop("nodes", range(size))]
    if vectors is not None:
        rows = np.array(vectors, float).reshape(len(vectors), -1)
        nodes = [node | {"x": row} for node, row in zip(nodes, rows, strict=True)]
    names = ("source", "target", "weight")
    links = [x if isinstance(x, dict) else dict(zip(names, x, strict=False)) for x in edges]
    ids = {node.get("id") for node in nodes}
    if nodes and (others := {link[end] for link in links for end in names[:2]} - ids):
        raise ValueError(f"an edge names {others.pop()!r}, which is not among its nodes")
    return nodes, links


def _graphs(table: Table) -> Column:
    if not (keys := table.with_role("graph")):
        raise table.question("which column holds the graph of each row?", "--graph-column")
    return ids_in(table, keys[0])


def _within(ids: Column, graphs: Column) -> Column:
    return pc.binary_join_element_wise(ids, graphs, _IN_GRAPH)


def _keyed(table: Table, is_local: bool) -> Nodes:
    if not (keys := table.with_role("id") or list(filter(ID.fullmatch, table.scalars))):
        raise table.question("which column holds the ids of the nodes?", "--id-column")
    ids = ids_in(table, table.assign(keys[0], "id"))
    return Nodes(table, _within(ids, _graphs(table)) if is_local else ids, keys[0])


def _as_categories(table: Table) -> None:
    """A node's label or type is a category, even where it is written as a number."""
    for name in table.scalars:
        if name.removeprefix("node_") in (*LABELS[:3], "type"):
            text = table.text(name)
            table.columns[name] = pc.binary_join_element_wise(pa.scalar("c"), text, "")
