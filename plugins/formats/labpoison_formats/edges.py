"""Tables of edges."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import product
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from labpoison_core import DataError
from labpoison_core.arrays import Floats, Ints
from labpoison_core.data import ReadOptions
from labpoison_formats.cells import ids_in, numbers, weights_of
from labpoison_formats.names import EDGE_IDS, ENDS, SOURCES, TARGETS, TIMES, WEIGHTS, plain
from labpoison_formats.record import Record
from labpoison_formats.table import Column, Table, shared

SAMPLE = 200_000


@dataclass(frozen=True)
class Edges:
    """`pairs` has each edge's source and target, as positions among the ids in `nodes`."""

    path: object
    nodes: Column
    pairs: Ints
    weights: Floats | None = None

    @classmethod
    def of(cls, path: object, sources: Column, targets: Column, weights: Any = None) -> Edges:
        encoded = joined([sources, targets]).dictionary_encode().combine_chunks()
        return cls(path, encoded.dictionary, encoded.indices.to_numpy().reshape(2, -1), weights)

    def ends(self, ids: Column) -> tuple[Ints, ...]:
        """Return the sources and the targets, as positions in `ids`."""
        return tuple(pc.index_in(self.nodes, ids).to_numpy()[self.pairs])


def joined(columns: Sequence[Column]) -> Column:
    return pa.concat_tables(pa.table({"x": column}) for column in columns)["x"]


def read_edges(tables: Sequence[Table], reading: ReadOptions, record: Record) -> Edges:
    """Give the columns of each table their roles, and join the tables."""
    sources, targets, weights = zip(*(_read(t, reading, record) for t in tables), strict=True)
    unweighted = [table for table, own in zip(tables, weights, strict=True) if own is None]
    if 0 < len(unweighted) < len(tables):
        raise DataError(
            f"{unweighted[0].path} has no weights, unlike the other edges. Add them, or give "
            "--unweighted."
        )
    path = " and ".join(str(table.path) for table in tables)
    return Edges.of(
        path, joined(sources), joined(targets), None if unweighted else np.concatenate(weights)
    )


def _read(table: Table, reading: ReadOptions, record: Record) -> tuple[Column, Column, Any]:
    weight = table.assign(reading.weight_column, "weight") if reading.weight_column else None
    ends = reading.edge_columns or _ends(table)
    source, target = map(table.assign, ends, ("source", "target"), strict=True)
    if not weight and not reading.unweighted:
        weight = table.first_of(WEIGHTS) if table.is_named else _unnamed_weight(table)
    if weight:
        table.assign(weight, "weight")
    declined = {*map(plain, reading.ignore_column), *EDGE_IDS}
    declined |= set(WEIGHTS if table.is_named else table.free[:1]) if reading.unweighted else set()
    if unread := [table.titles[name] for name in table.free if name not in declined]:
        record.warn("columns of the edges that are not read (see --weight-column)", *unread)
    weights = weights_of(table, weight) if weight else None
    return ids_in(table, source), ids_in(table, target), weights


def _ends(table: Table) -> tuple[str, str]:
    """Take the conventional names, or else the first two columns if no other could be an end."""
    kinds = [name.partition("_")[2] for name in table.free[:50] if not re.search(TIMES, name)]
    suffixed = ((f"{a}_{kind}", f"{b}_{kind}") for kind in kinds for a, b in ENDS)
    for source, target in (*ENDS, *product(SOURCES, TARGETS), *suffixed):
        if {source, target} <= {*table.free}:
            return source, target
    names = [name for name in table.scalars if name not in WEIGHTS]
    names = [name for name in names if name not in EDGE_IDS] if len(names) > 2 else names
    if len(names) < 2:
        raise table.question("an edge needs a column for each of its two ends.", "--edge-columns")
    if len(table.columns) > max(3, len(table) - 2):
        raise table.question(
            f"with {len(table)} rows and {len(table.columns)} columns, this is no edge list. Write "
            "a row for each edge, or save an adjacency matrix as .npy.",
            "--edge-columns FROM TO",
        )
    first, second, *others = (pc.unique(table.text(name)[:SAMPLE]) for name in names[:10])
    has_one_row_each = len(first) == min(len(table), SAMPLE)
    for name, values in zip(names[2:], others, strict=False):
        in_ends = max(shared(values, first), shared(values, second))
        is_end = 2 * in_ends > len(values) and 2 * len(values) > len(second) > 5
        if is_end and (has_one_row_each or not shared(first, second)):
            raise table.question(
                f"column '{name}' holds nodes too, so the ends of an edge are unclear. An "
                "adjacency list is not read: write a row for each edge.",
                "--edge-columns FROM TO",
            )
    return names[0], names[1]


def _unnamed_weight(table: Table) -> str | None:
    """Without a header, one further column of numbers is the weight."""
    order = list(table.columns)
    rest = [x for x in table.scalars if order.index(x) > order.index(table.with_role("target")[0])]
    if not rest or numbers(table, rest[0]) is None:
        return None
    if len(rest) > 1:
        raise table.question("which column holds the weights?", "--weight-column or --unweighted")
    return rest[0]
