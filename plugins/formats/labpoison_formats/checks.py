"""Checks that the tables describe one graph. They stop a misread, whatever its cause."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from labpoison_core import DataError
from labpoison_formats.edges import Edges, joined
from labpoison_formats.names import GAPS, is_column_name
from labpoison_formats.record import Record
from labpoison_formats.table import Column, Table, count, shared

_NO_NODES = (*GAPS, "na", "none", "total", "totals", "grand total", "sum")
_ROUNDED = r"^\d([.,]\d+)?[eE]\+\d+$"
FEW = 2  # So few ids that are unlike all the others are no ids.


def overlaps(distinct: Column, edges: Edges) -> bool:
    return 2 * shared(distinct, edges.nodes) >= min(len(distinct), len(edges.nodes))


def check_overlap(table: Table, ids: Column, key: str, edges: Edges, record: Record) -> None:
    """Stop if few of a table's ids are nodes of the edges, or if they are spelled differently."""
    listed = pc.unique(ids)
    unlisted = _missing(edges.nodes, listed)
    if len(unlisted) and len(unlinked := _missing(listed, edges.nodes)):
        _check_spelling(table, unlinked, unlisted, edges, within_edges=False)
    if not overlaps(listed, edges):
        common = len(edges.nodes) - len(unlisted)
        problem = (
            f"only {common} of its {len(listed)} ids in column '{key}' occur in {edges.path}: it "
            f"has '{_missing(listed, edges.nodes)[0]}', and the edges have '{unlisted[0]}'"
        )
        if table.roles.get(key) != "id" or not common:
            raise table.question(f"{problem}.", "--id-column or --edge-columns")
        record.warn(f"{table.path}: {problem}")


def check_strays(tables: list[Table], listed: Column, edges: Edges, record: Record) -> None:
    """Stop at an id that only one side has and that is no node: a header's word, a total, a gap.

    `listed` has the distinct ids of all the `tables` of nodes.
    """
    unlisted, unlinked = _missing(edges.nodes, listed), _missing(listed, edges.nodes)
    every = joined([listed, unlisted])
    if pc.any(rounded := pc.match_substring_regex(every, _ROUNDED)).as_py():
        raise DataError(
            f"The id '{every.filter(rounded)[0]}' in {tables[0].path} or {edges.path} has an "
            "exponent, as if rounded by a spreadsheet or R. Export the ids again, as text."
        )
    words = every.filter(pc.invert(pc.ascii_is_decimal(every)))
    odd = words.to_pylist() if len(words) <= FEW < len(every) // 10 else []
    for alone in (unlisted, unlinked):
        for node in alone.filter(pc.is_in(alone, words)).to_pylist():
            is_word = node.lower() in _NO_NODES or ("_" not in node and is_column_name(node))
            if node in odd or (is_word and len(alone) < max(10, len(every) / 2)):
                holders = (
                    t for t in tables for key in t.with_role("id") if count(t.text(key), node)
                )
                raise DataError(
                    f"{next(holders, edges).path}: '{node}' looks like part of a header, a total "
                    "or a gap, and not like a node. Remove its row. If it is a node, give it both "
                    "an edge and a row among the nodes."
                )
    if not len(words):
        _check_numbers(tables[0], len(listed), unlisted, unlinked, edges)
    if len(unlisted):
        _check_spelling(tables[0], listed, unlisted, edges, within_edges=True)
        record.note(f"{len(unlisted)} nodes occur only among the edges")
    if 2 * len(unlinked) > len(listed):
        record.warn(f"{len(unlinked)} of the {len(listed)} listed nodes have no edge")


def _check_numbers(
    table: Table, size: int, unlisted: Column, unlinked: Column, edges: Edges
) -> None:
    ends = {"0", str(size)}
    if (
        len(unlisted) == 1
        and (odd := unlisted[0].as_py()) in ends
        and count(unlinked, *ends - {odd})
    ):
        raise DataError(
            f"One of {table.path} and {edges.path} seems to number the nodes from 0, and the other "
            f"from 1. Number them alike. If 0 and {size} are both nodes, list both."
        )
    first, second = edges.nodes.take(edges.pairs[:, 0]).to_pylist()
    if (
        int(second) == edges.pairs.shape[1] - 1
        and int(first) >= len(edges.nodes) - 2
        and count(unlisted, second)
    ):
        raise DataError(
            f"{edges.path}: the first row seems to count the nodes and edges. Remove it."
        )


def _check_spelling(
    table: Table, listed: Column, unlisted: Column, edges: Edges, within_edges: bool
) -> None:
    """Ids are text, so 007 and 7 are two nodes. That is believed only if both are listed."""
    every = joined([listed, unlisted])
    keys = pc.replace_substring_regex(every, r"^\s*#?0*(\d+)([.,]0*)?\s*$", r"\1")
    keys = pc.utf8_trim_whitespace(keys)
    lower = pc.utf8_lower(keys)
    if pc.count_distinct(lower[: len(listed)]) == pc.count_distinct(keys[: len(listed)]):
        keys = lower  # Unless two listed ids differ only in case, case is taken not to matter.
    first = pc.index_in(keys, keys.combine_chunks()).to_numpy()
    own = np.arange(len(listed), len(every))
    if len(again := np.flatnonzero(first[len(listed) :] < (own if within_edges else len(listed)))):
        row = len(listed) + int(again[0])
        other = table.path if first[row] < len(listed) else "it also"
        raise DataError(
            f"{edges.path} has the node '{every[row]}' where {other} has '{every[first[row]]}'. "
            "Ids are compared as text: write each in one way. If they are two nodes, list both in "
            f"{table.path}."
        )


def _missing(ids: Column, others: Column) -> Column:
    return pa.chunked_array([ids]).filter(pc.invert(pc.is_in(ids, others))).combine_chunks()
