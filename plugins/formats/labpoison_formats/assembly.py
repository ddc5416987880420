"""Put a dataset together from its edges and its tables of nodes."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy import sparse

from labpoison_core import DataError, NodeDataset
from labpoison_core.data import TEST, TRAIN, VALIDATION, ReadOptions
from labpoison_core.errors import suggest
from labpoison_formats.edges import Edges, read_edges
from labpoison_formats.features import Features
from labpoison_formats.folders import find_tables, unused_tables
from labpoison_formats.identity import Nodes, keyed
from labpoison_formats.labels import read_labels
from labpoison_formats.splits import read_roles
from labpoison_formats.tables import plain, read_table


def read_tables(source: Any, reading: ReadOptions) -> NodeDataset:
    """Read a folder of tables, or a table of edges with those that `reading` names."""
    found = find_tables(source, reading)
    raw = read_table(found["labels"])
    edges = read_edges(read_table(found["edges"]), raw, not reading.unweighted)
    raws = [raw, *(read_table(found[role]) for role in ("features",) if role in found)]
    headed = [table.headed(edges.has) for table in raws]
    named = [table for table in headed if plain(reading.id_column) in table.columns] or headed[:1]
    tables = [
        keyed(table, edges, reading.id_column if any(table is one for one in named) else None)
        for table in headed
    ]
    dataset = assemble(
        str(source) if isinstance(source, Path) else "tables", edges, tables, reading
    )
    unused = ", ".join(file.name for file in unused_tables(source, found))
    return dataset.annotated(f"not read: {unused}") if unused else dataset


def assemble(name: str, edges: Edges, tables: Sequence[Nodes], reading: ReadOptions) -> NodeDataset:
    """The first of `tables` has the labels. Every column without another role is a feature."""
    listed = [pc.unique(nodes.ids) for nodes in tables]
    ids = pc.unique(pa.chunked_array([*listed, edges.nodes]))
    ignored, main = _ignored(reading, tables), tables[0]
    roles, marks = np.zeros(len(ids), np.intp), set[str]()
    for nodes in reversed(tables):
        parts, columns = read_roles(nodes.table, ignored)
        roles[pc.index_in(nodes.ids, ids).to_numpy()[parts > 0]] = parts[parts > 0]
        marks |= columns
    labels = read_labels(main, reading.label_column, ignored | marks)
    rows, known = pc.index_in(main.ids, ids).to_numpy(), labels.codes >= 0
    classes = np.full(len(ids), -1)
    classes[rows[known]] = labels.codes[known]
    features = Features(ids, classes)
    for nodes in tables:
        features.add(nodes, ignored | marks | ({labels.column} if nodes is main else set()))
    ends = edges.ends(ids)
    weights = np.ones(len(ends[0]), bool) if edges.weights is None else edges.weights
    dataset = NodeDataset.from_arrays(
        name,
        sparse.coo_array((weights, ends), (len(ids), len(ids))),
        classes,
        features=features.matrix,
        class_names=labels.names,
        split=[roles == role for role in (TRAIN, VALIDATION, TEST)] if marks else None,
        **reading.edge_rules,
    )
    unlisted = len(ids) - len(pc.unique(pa.chunked_array(listed)))
    notes = [f"{unlisted} nodes occur only among the edges"] if unlisted else []
    notes += [f"features by the ids in {nodes.key}" for nodes in tables[1:]]
    dataset = replace(dataset, node_ids=ids.to_numpy(zero_copy_only=False))
    return dataset.annotated(*labels.notes, *edges.notes, *notes, *features.notes)


def _ignored(reading: ReadOptions, tables: Sequence[Nodes]) -> set[str]:
    ignored = set(map(plain, reading.ignore_column))
    present = {name for nodes in tables for name in nodes.table.columns}
    if name := min(ignored - present, default=None):
        raise DataError(f"{tables[0].table.path} has no column '{name}'. {suggest(name, present)}")
    return ignored
