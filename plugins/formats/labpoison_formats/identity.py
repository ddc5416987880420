"""Match the rows of a table to the nodes of the edges."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from labpoison_core import DataError
from labpoison_formats.cells import ids_in, is_mostly
from labpoison_formats.checks import check_overlap, overlaps
from labpoison_formats.edges import Edges
from labpoison_formats.names import ID, ROW_NUMBERS
from labpoison_formats.record import Record
from labpoison_formats.table import Column, Table, is_numbering, shared

SEARCHED = 50  # Columns that are tried as ids whatever their names.


@dataclass(frozen=True)
class Nodes:
    """A table, and the node that each row is about. `key` is the column of those ids, if any."""

    table: Table
    ids: Column
    key: str | None

    def error(self, row: int, problem: str) -> DataError:
        where = f"{self.table.path}, data row {row + 1}"
        return DataError(f"{where}: the node '{self.ids[row]}' {problem}")


def keyed(table: Table, edges: Edges, labeled: Nodes | None, record: Record) -> Nodes:
    """Find the ids of a table: of the labels, or else of a further table beside those `labeled`."""
    declared = table.with_role("id")
    if not declared and len(table.columns) == 1:
        return _by_position(table, edges, labeled, record)
    key = declared[0] if declared else _id_column(table, edges)
    if key is None and labeled and labeled.key is None:
        return _by_position(table, edges, labeled, record)
    if key is None:
        likeliest = next(filter(ID.fullmatch, table.scalars), next(iter(table.columns)))
        check_overlap(table, table.text(likeliest).drop_null(), likeliest, edges, record)
        raise table.question("which column holds the ids of the nodes?", "--id-column")
    nodes = Nodes(table, ids_in(table, table.assign(key, "id")), key)
    check_overlap(table, nodes.ids, key, edges, record)
    return nodes


def _id_column(table: Table, edges: Edges) -> str | None:
    """Return the one column that names the nodes of the edges. Conventional names go first."""

    def fits(name: str) -> bool:
        distinct = pc.unique(table.text(name))
        is_key = (table.is_named and name in likely) or 2 * len(distinct) > len(table)
        return is_key and overlaps(distinct, edges)

    names = table.scalars + [name for name in ROW_NUMBERS if name in table.columns]
    likely = (
        list(filter(ID.fullmatch, table.scalars))
        if table.is_named
        else [x for x in list(table.columns)[:1] if x in names]
    )
    for candidates in (likely, dict.fromkeys([*names[:SEARCHED], *names[-2:]])):
        if fitting := list(filter(fits, candidates)):
            most = max(table.distinct(name) for name in fitting)
            first, *rest = (name for name in fitting if 2 * table.distinct(name) > most)
            if others := [name for name in rest if not table.text(name).equals(table.text(first))]:
                problem = f"both '{first}' and '{others[0]}' could be the ids of {edges.path}."
                raise table.question(problem, "--id-column")
            return first
    return None


def _by_position(table: Table, edges: Edges, labeled: Nodes | None, record: Record) -> Nodes:
    """Without ids, row i is node i. If the nodes are not numbered so, it is row i of the labels."""
    rows = pa.array(np.arange(len(table))).cast(pa.string())
    known = [edges.nodes, *([labeled.ids] if labeled else [])]
    is_aligned = labeled is not None and len(labeled.ids) == len(table)
    has_last = any(shared(rows[-1:], ids) for ids in known)
    is_header = not table.is_named and is_numbering([c[0] for c in table.columns.values()])
    if all(shared(ids, rows) == len(ids) for ids in known) and (
        has_last or not (labeled or is_header)
    ):
        nodes, rule = Nodes(table, rows, None), "row i is taken for the node i"
    elif labeled and is_aligned:
        nodes = Nodes(table, labeled.ids, None)
        rule = f"its rows are taken to follow those of {labeled.table.path}"
    else:
        raise DataError(
            f"{table.path} has one column or no ids, so its {len(table)} rows must be the nodes 0 "
            f"to {len(table) - 1}, but the other tables do not have just those. Add a column of ids"
            + (", or remove the first row if it is a header." if is_header else ".")
        )
    is_shuffled = (
        labeled
        and is_aligned
        and is_mostly(labeled.ids, r"^\d+$")
        and (labeled.ids.to_pylist() != sorted(labeled.ids.to_pylist(), key=lambda x: (len(x), x)))
    )
    (record.warn if is_shuffled else record.note)(f"{table.path} has no ids, so {rule}")
    return nodes
