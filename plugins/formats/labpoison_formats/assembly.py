"""Put a dataset together from its edges and its tables of nodes."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy import sparse

from labpoison_core import TEST, TRAIN, VALIDATION, DataError, NodeDataset, Reading, suggest
from labpoison_formats.edges import Edges, read_edges
from labpoison_formats.features import Features
from labpoison_formats.folders import find_tables
from labpoison_formats.identity import Nodes, keyed
from labpoison_formats.labels import read_labels, read_roles
from labpoison_formats.tables import plain, read_table


def read_tables(source: Any, reading: Reading) -> NodeDataset:
    """Read a folder of tables, or a table of edges with those that `reading` names."""
    found = find_tables(source, reading)
    raw = read_table(found["labels"])
    edges = read_edges(read_table(found["edges"]), raw, not reading.unweighted)
    tables = [keyed(raw, edges, reading.id_column)]
    if "features" in found:
        other = read_table(found["features"]).headed(edges.has)
        shares_key = other.has_header and reading.id_column and tables[0].key in other.columns
        tables.append(keyed(other, edges, reading.id_column if shares_key else None))
    return assemble(str(source) if isinstance(source, Path) else "tables", edges, tables, reading)


def assemble(name: str, edges: Edges, tables: Sequence[Nodes], reading: Reading) -> NodeDataset:
    """The first of `tables` has the labels. Every column without another role is a feature."""
    listed = [pc.unique(nodes.ids) for nodes in tables]
    ids = pc.unique(pa.chunked_array([*listed, edges.nodes]))
    ignored, main = _ignored(reading, tables), tables[0]
    kept = {key: x for key, x in main.table.columns.items() if key not in ignored}
    parts, marks = read_roles(replace(main.table, columns=kept))
    labels = read_labels(main, reading.label_column, ignored | marks)
    rows, known = pc.index_in(main.ids, ids).to_numpy(), labels.codes >= 0
    classes = np.full(len(ids), -1)
    classes[rows[known]] = labels.codes[known]
    features = Features(ids, classes)
    for nodes in tables:
        features.add(nodes, ignored | (marks | {labels.column} if nodes is main else set()))
    ends = edges.ends(ids)
    weights = np.ones(len(ends[0]), bool) if edges.weights is None else edges.weights
    dataset = NodeDataset.from_arrays(
        f"{name} ({labels.column})" if reading.label_column else name,
        sparse.coo_array((weights, ends), (len(ids), len(ids))),
        classes,
        features=features.matrix,
        class_names=labels.names,
        split=None
        if parts is None
        else [rows[parts == role] for role in (TRAIN, VALIDATION, TEST)],
        **reading.edge_rules,
    )
    unlisted = len(ids) - len(pc.unique(pa.chunked_array(listed)))
    notes = [f"{unlisted} nodes occur only among the edges"] * bool(unlisted)
    dataset = replace(dataset, node_ids=ids.to_numpy(zero_copy_only=False))
    return dataset.annotated(*labels.notes, *edges.notes, *notes, *features.notes)


def _ignored(reading: Reading, tables: Sequence[Nodes]) -> set[str]:
    names = reading.ignore_column
    ignored = {plain(name) for name in ([names] if isinstance(names, str) else names)}
    present = {name for nodes in tables for name in nodes.table.columns}
    for name in ignored - present:
        raise DataError(f"{tables[0].table.path} has no column '{name}'. {suggest(name, present)}")
    return ignored
