"""A table of edges."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import pyarrow as pa
import pyarrow.compute as pc

from labpoison_core import DataError
from labpoison_core.arrays import Floats, Ints
from labpoison_formats.cells import first_row, numbers, weights_of
from labpoison_formats.tables import ID_NAME, ROW_NUMBERS, Column, Table, count, plain

_SOURCES = ("source", "src", "from", "source_id", "src_id", "from_id", "citing")
_TARGETS = ("target", "dst", "dest", "to", "target_id", "dst_id", "to_id", "cited")
_WEIGHTS = ("weight", "weights", "edge_weight", "w", "value")
_NO_END = ("id", "index", "edge", "edge_id", *ROW_NUMBERS)
SAMPLE = 200_000


@dataclass(frozen=True)
class Edges:
    """The ids at each end of each edge."""

    path: object
    sources: Column
    targets: Column
    weights: Floats | None = None
    notes: tuple[str, ...] = ()

    @cached_property
    def _encoded(self) -> Column:
        both = pa.concat_tables(pa.table({"end": end}) for end in (self.sources, self.targets))
        return both["end"].dictionary_encode().combine_chunks()

    @property
    def nodes(self) -> Column:
        return self._encoded.dictionary

    def ends(self, ids: Column) -> tuple[Ints, ...]:
        """Return the sources and the targets, as positions in `ids`."""
        positions = pc.index_in(self.nodes, ids).to_numpy()
        return tuple(positions[self._encoded.indices.to_numpy()].reshape(2, -1))

    def has(self, node: str) -> bool:
        return count(self.nodes, node) > 0


def read_edges(raw: Table, nodes: Table, weighted: bool) -> Edges:
    """Pick the columns. The table of `nodes` helps to tell a header from an edge."""

    def is_node(cell: str) -> bool:
        if ID_NAME.fullmatch(plain(cell)) or plain(cell) in (*_SOURCES, *_TARGETS, *_WEIGHTS):
            return False
        own, listed = list(raw.columns.values())[:2], list(nodes.columns.values())[:8]
        return any(count(c, cell) for c in listed) or sum(count(c, cell) for c in own) > 1

    table = raw.headed(is_node)
    weight = table.first_of(_WEIGHTS)
    source, target = _ends(table, weight, nodes)
    if list(table.columns) == ["1", "2", "3"] and numbers(table, "3") is not None:
        weight = "3"
    for name in (source, target):
        if table.columns[name].null_count:
            row = first_row(pc.is_null(table.columns[name]))
            raise table.error(name, row, "is empty, so the edge has only one node. Remove the row.")
    weight = weight if weighted else None
    unused = [name for name in table.columns if name not in (source, target, weight, *ROW_NUMBERS)]
    notes = [f"edges from {source} to {target}, without {', '.join(unused)}"] if unused else []
    weights = weights_of(table, weight) if weight else None
    return Edges(table.path, table.text(source), table.text(target), weights, tuple(notes))


def _ends(table: Table, weight: str | None, nodes: Table) -> tuple[str, str]:
    source, target = table.first_of(_SOURCES), table.first_of(_TARGETS)
    if source and target:
        return source, target
    ends = [name for name in table.columns if name != weight and not table.holds_lists(name)]
    if len(ends) > 2:
        ends = [name for name in ends if name not in _NO_END]
    if len(ends) < 2:
        raise DataError(
            f"{table.path} needs a column for each end of an edge. Separate them by commas, "
            "semicolons or tabs; for spaces, end the file's name in .edgelist."
        )
    if len(ends) > 2:
        likeness = {name: _likeness(table.text(name), nodes) for name in ends}
        worst, rival = (
            min(ends[:2], key=likeness.__getitem__),
            max(ends[2:], key=likeness.__getitem__),
        )
        if likeness[rival] > 1.5 * likeness[worst]:
            raise DataError(
                f"{table.path}: column '{rival}' looks more like the ids of {nodes.path} than "
                f"'{worst}' does. Name the two node columns source and target."
            )
    return ends[0], ends[1]


def _likeness(column: Column, nodes: Table) -> float:
    """Return the column's largest Jaccard index with one that could hold the nodes' ids."""
    ours, names = pc.unique(column[:SAMPLE]), [n for n in nodes.columns if not nodes.holds_lists(n)]
    indices = [0.0]
    for theirs in (pc.unique(nodes.text(name)) for name in {*names[:8], *names[-1:]}):
        if 2 * len(theirs) > len(nodes):
            shared = pc.sum(pc.is_in(ours, theirs)).as_py()
            indices.append(shared / (len(ours) + len(theirs) - shared))
    return max(indices)
