"""Tell a header, and any titles above it, from the rows of data."""

import re
from collections.abc import Callable, Collection
from itertools import takewhile

import pyarrow.compute as pc

from labpoison_core import DataError
from labpoison_formats.names import is_column_name, plain
from labpoison_formats.table import NUMBER, Table, count, first_row, is_numbering
from labpoison_formats.text import TITLE_ROWS, Cells

Row = tuple[str | None, ...]


def with_header(
    cells: Cells | Table,
    content: str,
    is_node: Callable[[str], bool],
    declared: Collection[str] = (),
    is_numbered: bool = False,
) -> Table:
    """Return the table below the header, which is above the first row that names a node.

    It is the row with the most conventional or `declared` names. Without any, the first row is a
    header if none of its cells is a number or occurs again in its column. `is_numbered` says that
    another of the user's tables has the header 0, 1, 2, ...
    """
    if isinstance(cells, Table):
        return cells
    columns, ends = cells.columns, 2 if content == "edges" else 1
    top: list[Row] = list(zip(*(c[:TITLE_ROWS].to_pylist() for c in columns), strict=True))

    def names_a_node(row: Row) -> bool:
        return any(is_node(cell) for cell in row[: 1 if is_name(row[0]) else ends] if cell)

    def rare(row: Row) -> list[str]:
        """Return the cells that recur in their columns no more often than the row itself."""
        times = max(1, count(columns[0], row[0])) if all(map(is_name, row[:ends])) else 1
        return [x for x, c in zip(row[:50], columns, strict=False) if x and count(c, x) <= times]

    def is_name(cell: str | None) -> bool:
        return cell is not None and (is_column_name(cell) or plain(cell) in declared)

    def is_title(row: Row) -> bool:
        is_lone = len(row) > 1 and not any(row[1:]) and not re.match(NUMBER, row[0] or "")
        return is_lone and not (content == "ids" and is_name(row[0]))

    above = list(takewhile(lambda row: not names_a_node(row), top))
    start = len(list(takewhile(is_title, above)))
    named = {
        index: sum(map(is_name, rare(row)))
        for index, row in enumerate(above)
        if index >= start and any(map(is_name, row))
    }
    if any(named.values()):
        start, has_header = max(reversed(named), key=named.__getitem__), True
    elif start + 1 >= len(top):
        start, has_header = 0, False
    elif is_numbering(first := top[start]):
        is_text = any(not re.match(NUMBER, cell) for cell in top[start + 1][:3] if cell)
        is_twice = content != "edges" and len(first) > 1 and count(columns[0], "0") > 1
        has_header = not first[0] or len(first) > 3 or is_text or is_twice or is_numbered
    else:
        words = [cell for cell in rare(first) if not re.match(NUMBER, cell)]
        is_words = start < len(above) and len(words) == sum(map(bool, first[:50]))
        has_header = not first[0] or is_words
    if not has_header:
        start = start if content == "edges" else 0  # A lone cell may be a node without a label.
        if cells.uneven and any(
            re.search(r'[,;\t|"]|^[\d\s]+$', x) or any(map(is_name, x.split()))
            for x in cells.titles
        ):
            raise cells.uneven
    body = [column[start + has_header :] for column in columns]
    table = Table.of(cells.path, content, body, top[start] if has_header else None)
    table.skipped = [*cells.titles, *(" ".join(filter(None, row)) for row in top[:start])]
    _check_header_once(table)
    return table


def _check_header_once(table: Table) -> None:
    first = [name for name in table.free[:2] if table.is_named]
    marks = [pc.equal(table.columns[name], table.titles[name]) for name in first]
    if marks and pc.any(again := pc.and_(marks[0], marks[-1])).as_py():
        raise DataError(
            f"{table.path}, data row {first_row(again) + 1}: the header occurs again, as when "
            "files are joined. Remove that row."
        )
