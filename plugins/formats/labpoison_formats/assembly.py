"""Put a dataset together from its edges and its tables of nodes."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy import sparse

from labpoison_core import NodeDataset
from labpoison_core.arrays import Ints
from labpoison_core.data import Dataset, ReadOptions
from labpoison_formats.cells import days, numbers, without
from labpoison_formats.checks import check_strays
from labpoison_formats.collection import holds_graphs, read_collection
from labpoison_formats.edges import Edges, joined, read_edges
from labpoison_formats.features import Features
from labpoison_formats.identity import Nodes, keyed
from labpoison_formats.labels import Labels, read_labels
from labpoison_formats.leaks import leave_out_label_details
from labpoison_formats.names import GAPS
from labpoison_formats.opening import declare, open_tables
from labpoison_formats.record import Record
from labpoison_formats.splits import read_splits
from labpoison_formats.table import Column, Table, count


def read_tables(source: Any, reading: ReadOptions) -> Dataset:
    """Read a folder of tables, or a table of edges with those that `reading` names."""
    name, record = str(source) if isinstance(source, Path) else "tables", Record()
    links, tables = open_tables(source, reading, record)
    declare(tables, links, reading)
    tables.sort(key=lambda table: not table.with_role("label"))
    if holds_graphs(links, tables, reading):
        return read_collection(name, links, tables, reading, record)
    edges = read_edges(links, reading, record)
    for table in links:
        table.columns.clear()  # Most of the memory.
    pa.default_memory_pool().release_unused()
    nodes = [keyed(tables[0], edges, None, record)]
    nodes += [keyed(table, edges, nodes[0], record) for table in tables[1:]]
    check_strays(tables, pc.unique(joined([each.ids for each in nodes])), edges, record)
    return record.attached_to(assemble(name, edges, nodes, reading, record), [*tables, *links])


def assemble(
    name: str, edges: Edges, tables: list[Nodes], reading: ReadOptions, record: Record
) -> NodeDataset:
    """The first of `tables` has the labels. Every column without another role is a feature."""
    main = tables[0]
    ids = pc.unique(joined([*(nodes.ids for nodes in tables), edges.nodes]))
    split = read_splits(tables, ids)
    labels = read_labels(main, reading.missing_label, record)
    _check_outer_rows(main, labels, edges)
    found = f"ids from column {main.key}, " if main.key else ""
    record.note(f"{found}labels from {main.table.with_role('label')[0]}")
    known = labels.codes >= 0
    classes = np.full(len(ids), -1)
    classes[pc.index_in(main.ids, ids).to_numpy()[known]] = labels.codes[known]
    leave_out_label_details(tables, ids, classes, record)
    features = Features(ids, classes, record)
    for nodes in tables:
        features.add(nodes)
    ends = edges.ends(ids)
    weights = np.ones(len(ends[0]), bool) if edges.weights is None else edges.weights
    dataset = NodeDataset.from_arrays(
        name,
        sparse.coo_array((weights, ends), (len(ids), len(ids))),
        classes,
        features=features.matrix,
        class_names=labels.names,
        split=split,
        **reading.edge_rules,
    )
    return replace(
        dataset,
        node_ids=ids.to_numpy(zero_copy_only=False),
        annotators=_of_each_node(tables, "annotator", ids),
        times=_of_each_node(tables, "time", ids),
    )


def _of_each_node(tables: list[Nodes], role: str, ids: Column) -> Any:
    """Return each node's annotator or time, or None if no column has that role."""
    for nodes in tables:
        for name in nodes.table.with_role(role):
            rows: Ints = pc.index_in(ids, nodes.ids).fill_null(-1).to_numpy()
            return _values(nodes.table, name, role)[rows]
    return None


def _values(table: Table, name: str, role: str) -> Any:
    """Return a column's values, and then a gap for the nodes that have no row."""
    if role == "annotator":
        text = without(table.text(name), GAPS).fill_null("")
        return np.append(text.to_numpy(zero_copy_only=False), "")
    values = numbers(table, name)
    return np.append(days(table, name) if values is None else values, np.nan)


def _check_outer_rows(nodes: Nodes, labels: Labels, edges: Edges) -> None:
    """A first or last row with no edge and a class of its own is a heading or a summary."""
    for row in (0, len(labels.codes) - 1):
        is_alone = labels.codes[row] >= 0 and (labels.codes == labels.codes[row]).sum() == 1
        if (
            is_alone
            and nodes.table.content == "labels"
            and not count(edges.nodes, nodes.ids[row].as_py())
        ):
            raise nodes.error(
                row,
                f"has no edge and is alone in its class '{labels.names[labels.codes[row]]}', as a "
                "heading or a total would be. Remove the row. If it is a node, move it inwards.",
            )
