"""Match the rows of a table to the nodes of the edges."""

import re
import unicodedata
from dataclasses import dataclass
from decimal import Decimal

import pyarrow.compute as pc

from labpoison_core import DataError
from labpoison_formats.cells import first_row
from labpoison_formats.edges import Edges
from labpoison_formats.tables import ID_NAME, NUMBER, ROW_NUMBERS, Column, Table

SEARCHED = 50  # Columns that are tried as ids whatever their names.


@dataclass(frozen=True)
class Nodes:
    """A table in which the column `key` names a node in each row."""

    table: Table
    key: str

    @property
    def ids(self) -> Column:
        return self.table.text(self.key)


def keyed(table: Table, edges: Edges, id_column: str | None) -> Nodes:
    if len(table.columns) < 2:
        raise DataError(
            f"{table.path} has one column, and needs node ids and at least one more. "
            "Separate the columns by commas, semicolons or tabs."
        )
    nodes = Nodes(table, table.named(id_column) if id_column else _id_column(table, edges))
    if nodes.ids.null_count:
        row = first_row(pc.is_null(nodes.ids))
        raise table.error(nodes.key, row, "is empty, so the row names no node. Remove the row.")
    _check_spelling(nodes, edges)
    return nodes


def _id_column(table: Table, edges: Edges) -> str:
    """Find the column that names the nodes of the edges, first among those that look like ids."""

    def fits(name: str) -> bool:
        distinct = pc.unique(table.text(name))
        shared = pc.sum(pc.is_in(distinct, edges.nodes)).as_py()
        is_key = 2 * len(distinct) > len(table)
        return bool(is_key or name in likely) and 2 * shared >= min(len(distinct), len(edges.nodes))

    names = [name for name in table.columns if not table.holds_lists(name)]
    called = [name for name in names if ID_NAME.fullmatch(name) and name not in ROW_NUMBERS]
    likely = called if table.has_header else names[:1]
    for candidates in (likely, dict.fromkeys([*names[:SEARCHED], *names[-1:]])):
        if fitting := list(filter(fits, candidates)):
            most = max(table.distinct(name) for name in fitting)
            first, *rest = (name for name in fitting if 2 * table.distinct(name) > most)
            if others := [name for name in rest if not table.text(name).equals(table.text(first))]:
                raise DataError(
                    f"{table.path}: both '{first}' and '{others[0]}' could be the ids that "
                    f"{edges.path} uses. Choose with --id-column."
                )
            return first
    guess = Nodes(table, (likely or names)[0])
    _check_spelling(guess, edges)
    raise DataError(
        f"{table.path}: no column seems to hold the ids that {edges.path} uses (such as "
        f"'{edges.nodes[0]}'). Add one, or name it with --id-column."
    )


def _check_spelling(nodes: Nodes, edges: Edges) -> None:
    """Ids are text, so 007 and 7 are two nodes. If each file has only its own, that is a slip."""
    ids = nodes.ids.drop_null()
    unlinked = ids.filter(pc.invert(pc.is_in(ids, edges.nodes)))
    unlisted = edges.nodes.filter(pc.invert(pc.is_in(edges.nodes, ids)))
    spellings = {_loosely(node): node for node in unlinked.to_pylist()}
    for node in unlisted.to_pylist() if spellings else ():
        if other := spellings.get(_loosely(node)):
            raise DataError(
                f"{edges.path} has the node '{node}' where {nodes.table.path} has '{other}'. Ids "
                "are compared as text: write them the same way in both."
            )
    if len(unlinked) == len(ids) and len(edges.nodes):
        raise DataError(
            f"{nodes.table.path}: no id in column '{nodes.key}' (such as '{ids[0]}') occurs in "
            f"{edges.path} (such as '{edges.nodes[0]}'). Name the right one with --id-column."
        )


def _loosely(node: str) -> object:
    if re.match(NUMBER, node) and len(node) < 30 and "e" not in node.lower():
        return Decimal(node.replace(",", "."))
    return unicodedata.normalize("NFKC", node).casefold()
