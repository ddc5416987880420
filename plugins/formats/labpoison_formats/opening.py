"""Open a user's tables, and give their columns the roles that the user declares."""

from collections.abc import Sequence
from typing import Any

from labpoison_core import DataError
from labpoison_core.data import ReadOptions
from labpoison_core.errors import suggest
from labpoison_core.study import several
from labpoison_formats.files import read_table
from labpoison_formats.folders import find_tables
from labpoison_formats.headers import with_header
from labpoison_formats.names import ID, is_column_name, plain
from labpoison_formats.record import Record
from labpoison_formats.table import Table, count, is_numbering
from labpoison_formats.text import Cells

_ROLES = {
    "id_column": "id",
    "label_column": "label",
    "feature_column": "feature",
    "split_column": "split",
    "annotator_column": "annotator",
    "time_column": "time",
    "ignore_column": "ignored",
}


def open_tables(
    source: Any, reading: ReadOptions, record: Record
) -> tuple[list[Table], list[Table]]:
    """Return the tables of edges, and those of nodes with the labels first."""
    found, unread = find_tables(source, reading)
    if unread:
        record.warn("not read (--ignore-file silences this)", *unread)
    options = (*_ROLES, "edge_columns", "weight_column", "graph_column")
    declared = {plain(name) for key in options for name in several(getattr(reading, key))}
    declared = {name for name in declared if not name.isdigit()}
    raw = [read_table(table, "edges", record) for table in found["edges"]]
    ends = [column[1:] for cells in raw if isinstance(cells, Cells) for column in cells.columns[:3]]
    ends += [t.text(name) for t in raw if isinstance(t, Table) for name in t.scalars[:3]]

    def is_linked(cell: str) -> bool:
        return not is_column_name(cell) and any(count(column, cell) for column in ends)

    nodes = [
        with_header(read_table(table, content, record), content, is_linked, declared)
        for content in ("labels", "features")
        for table in found[content]
    ]
    main = nodes[0]
    keys = [*main.scalars[:1], *filter(ID.fullmatch, main.scalars)]

    def is_listed(cell: str) -> bool:
        return any(count(main.text(key), cell) for key in keys)

    is_numbered = is_numbering(list(main.columns))
    edges = [with_header(cells, "edges", is_listed, declared, is_numbered) for cells in raw]
    for cells, table in zip(raw, edges, strict=True):
        is_bare = isinstance(cells, Cells) and len(table) == len(cells.columns[0])
        if is_bare and main.is_named and is_numbering([c[0] for c in table.columns.values()]):
            record.warn(f"the first row of {table.path} is read as an edge, not as a header")
    return edges, nodes


def declare(nodes: Sequence[Table], edges: Sequence[Table], reading: ReadOptions) -> None:
    """Apply the options to each table of nodes that has their column. Labels are in only one."""
    for option, role in _ROLES.items():
        for name in several(getattr(reading, option)):
            holders = [table for table in nodes if plain(name) in table.columns]
            if role == "ignored" and not holders:
                holders = [table for table in edges if plain(name) in table.columns]
            if not holders:
                hint = suggest(plain(name), {key for table in nodes for key in table.columns})
                raise DataError(f"{nodes[0].path} has no column '{name}'. {hint}")
            for table in holders[:1] if role == "label" else holders:
                table.assign(name, role)
