"""A file that lists some of a dataset's nodes."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np

from labpoison_core import NodeDataset
from labpoison_core.arrays import Ints
from labpoison_formats.cells import look_up
from labpoison_formats.files import read_table
from labpoison_formats.headers import with_header
from labpoison_formats.names import ID, plain
from labpoison_formats.record import Record
from labpoison_formats.table import Table
from labpoison_formats.text import Cells

_HEADERS = ("nodes", "ids", "trusted")


def read_nodes(path: Path, dataset: NodeDataset) -> Ints:
    """Return the row numbers of the nodes in a table's column of ids."""
    if not path.read_bytes().strip():
        return np.empty(0, np.intp)
    rows = dataset.rows_by_id()
    names = {*_HEADERS, *(plain(column.name) for column in dataset.columns if column.role == "id")}
    cells = read_table(path, "ids", Record())
    table = with_header(cells, "ids", rows.__contains__, names)
    if isinstance(cells, Cells) and len(cells.columns) == 1 and table.is_named:
        [title] = table.columns
        if title not in names and not ID.fullmatch(title):  # Perhaps a mistyped id.
            table = Table.of(path, "ids", cells.columns, None)
    key = _id_column(table, names, rows)
    if len(table) == dataset.size > 2 >= table.distinct(key):
        raise table.error(key, 0, "starts a mask. List the ids of the nodes instead.")
    return look_up(table, key, rows, f"node of {dataset.name}")


def _id_column(table: Table, names: set[str], rows: Mapping[str, int]) -> str:
    """Take the column that is named as ids are, or else the only one that holds nothing but ids."""
    free = [name for name in table.scalars if name != "index" and "unnamed_" not in name] or list(
        table.columns
    )
    named = [name for name in free if name in names or ID.fullmatch(name)] or free
    fitting = [x for x in named if all(cell in rows for cell in table.text(x).to_pylist())]
    if len(fitting) > 1:
        problem = f"both '{fitting[0]}' and '{fitting[1]}' could be the ids."
        raise table.question(problem, "a header that calls one of them id, or remove the other")
    return (fitting or named)[0]
