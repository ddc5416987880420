"""A table from CSV, TSV, Parquet or JSON, with every text cell as it was written."""

from __future__ import annotations

import glob
import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import reduce
from os import PathLike
from pathlib import Path
from typing import Any, TypeAlias

import duckdb
import msgspec
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet

from labpoison_core import DataError
from labpoison_core.errors import suggest

Column: TypeAlias = Any  # An Arrow array.

MAX_BYTES = 2**33
MAX_JSON_BYTES = 2**30
MAX_CELLS = 10**9
TITLE_ROWS = 20
NUMBER = r"^[+-]?(\d+[.,]?\d*|[.,]\d+)([eE][+-]?\d+)?$"
ROW_NUMBERS = ("unnamed_1", "unnamed:_0", "__index_level_0__")
ID_NAME = re.compile(r"(.*_)?(id|idx|node|nodeid|vertex|name)|(node_)?index|__index_level_0__")

# DuckDB finds the separator and the line ends. Its other guesses are off, as each can lose
# data: types (007), comments (#N/A), quotes ('tis), and skipping all rows before a longer one.
# Nor may a folder called `key=value` add a column. It also composes accents, which pyarrow's
# `utf8_normalize` takes apart up to version 25.
_CSV = """SELECT nfc_normalize(COLUMNS(*))
    FROM read_csv($path, all_varchar = true, header = false, comment = '', quote = '"',
    escape = '"', null_padding = true, parallel = false, hive_partitioning = false{})"""


@dataclass(frozen=True)
class Table:
    """Columns by `plain` name. Without a header they are named 1, 2, ...; empty cells are null."""

    path: object
    columns: dict[str, Column]
    has_header: bool

    def __len__(self) -> int:
        return len(next(iter(self.columns.values())))

    def named(self, name: str) -> str:
        """Return the key of the column that a user names."""
        if plain(name) not in self.columns:
            raise DataError(
                f"{self.path} has no column '{name}'. {suggest(str(name), self.columns)}"
            )
        return plain(name)

    def first_of(self, names: Iterable[str]) -> str | None:
        return next((name for name in names if name in self.columns), None)

    def text(self, name: str) -> Column:
        try:
            return self.columns[name].cast(pa.string())
        except pa.ArrowException:
            raise DataError(
                f"{self.path}: column '{name}' holds neither text nor numbers."
            ) from None

    def holds_lists(self, name: str) -> bool:
        return hasattr(self.columns[name].type, "value_field")

    def distinct(self, name: str) -> int:
        return int(pc.count_distinct(self.text(name)).as_py())

    def error(self, name: str, row: int, problem: str) -> DataError:
        cell = self.text(name)[row].as_py() or ""
        return DataError(f"{self.path}, data row {row + 1}: '{cell}' in column {name} {problem}")

    def headed(self, is_node: Callable[[str], bool]) -> Table:
        """Split off title and header: the rows above the data, which name no node of the graph."""
        if self.has_header:
            return self
        top = list(zip(*(c[:TITLE_ROWS].to_pylist() for c in self.columns.values()), strict=True))
        usual = (i for i, row in enumerate(top) if _is_usual_header(row) and not is_node(row[0]))
        start, header = next(usual, 0), None
        for index, row in enumerate(top[start:], start):
            if index == start and header is None and len(row) > 1 and not any(row[1:]):
                start += 1
            elif row[0] and is_node(row[0]):
                break
            elif self._is_header(row, is_node, is_first=header is None):
                start, header = index + 1, list(row)
                if _is_usual_header(row):
                    break
        if start == len(self):
            raise DataError(f"{self.path} has no rows of data.")
        columns = [column[start:] for column in self.columns.values()]
        return _table(self.path, columns, header)

    def _is_header(
        self, row: tuple[Any, ...], is_node: Callable[[str], bool], is_first: bool
    ) -> bool:
        if not any(row[1:]):
            return False
        if is_first and (not row[0] or ID_NAME.fullmatch(plain(row[0]))):
            return True
        return bool(row[0]) and not any(
            re.match(NUMBER, cell) or is_node(cell) or count(column, cell) > 1
            for cell, column in zip(row, self.columns.values(), strict=True)
            if cell
        )


def _is_usual_header(row: tuple[Any, ...]) -> bool:
    names = [plain(cell or "") for cell in row[:2]]
    ends = (["source", "target"], ["src", "dst"], ["from", "to"])
    return names in ends or (names[0] in ("id", "node", "node_id") and any(row[1:]))


def null_where(mask: Column, column: Column) -> Column:
    """Return the column with null where `mask` is true.

    Not by ``if_else``, which before pyarrow 24 garbles text that is a slice of a longer column.
    """
    if not pc.any(mask).as_py():
        return column
    rows = np.arange(len(column))
    return column.take(pa.array(rows, mask=np.asarray(mask.fill_null(False))))


def count(column: Column, cell: str) -> int:
    """Count the cells of a column of text that equal `cell`."""
    return (pc.sum(pc.equal(column, cell)).as_py() or 0) if column.type == pa.string() else 0


def plain(name: object) -> str:
    """Return a column's name without regard to case and spacing."""
    return re.sub(r"[\s-]+", "_", str(name).strip().lower())


def read_table(source: Any) -> Table:
    """Read a file, less its empty rows, or a DataFrame. `Table.headed` finds a text's header."""
    if not isinstance(source, str | PathLike):
        return _from_frame(source)
    check_size(path := Path(source).expanduser())
    if path.suffix.lower() == ".json":
        return _from_json(path)
    try:
        if path.suffix.lower() == ".parquet":
            about = pyarrow.parquet.read_metadata(path)
            if max(about.num_rows, 1) * about.num_columns > MAX_CELLS:
                raise DataError(f"{path} has more than the limit of {MAX_CELLS:,} cells.")
            stored = pyarrow.parquet.read_table(path, partitioning=None)
            for index in (stored.schema.pandas_metadata or {}).get("index_columns", []):
                if isinstance(index, dict):  # Pandas stores a range of ids by its bounds.
                    ids = pa.array(
                        range(index["start"], index["stop"], index["step"])[: len(stored)]
                    )
                    stored = stored.append_column(index["name"] or "__index_level_0__", ids)
            return _table(path, stored.columns, stored.column_names)
        query = _CSV.format(", delim = ' '" if path.suffix.lower() == ".edgelist" else "")
        with duckdb.connect(config={"autoinstall_known_extensions": False}) as engine:
            where = {"path": glob.escape(str(path.absolute()))}
            cells = engine.sql(query, params=where).to_arrow_table().columns
    except (duckdb.Error, pa.ArrowException) as error:
        cause = re.split(r"Possible|The search space", " ".join(str(error).split()))[0][:300]
        raise DataError(
            f"Cannot read {path} as a table: {cause.strip()} Save it as Parquet, or as CSV in "
            "UTF-8 with one kind of line end and with every quote closed."
        ) from None
    for index, column in enumerate(cells):
        trimmed = pc.utf8_trim_whitespace(column)
        blank = pc.equal(trimmed, "")
        cells[index] = null_where(blank, trimmed)
    if all(column.null_count for column in cells):
        filled = reduce(pc.or_, map(pc.is_valid, cells))
        cells = [column.filter(filled) for column in cells]
    if len(cells) > 1 and (pc.mean(pc.match_substring(cells[0][:100], ";")).as_py() or 0) > 0.5:
        raise DataError(
            f"In {path}, either commas or semicolons could separate the columns. Give it a header, "
            "and as many fields in each row."
        )
    return _table(path, cells, None)


def _from_frame(frame: Any) -> Table:
    try:
        columns = frame.to_frame(frame.name or "label") if frame.ndim == 1 else frame
        stored = pa.Table.from_pandas(columns, preserve_index=True)
    except (pa.ArrowException, AttributeError, TypeError, ValueError) as error:
        raise DataError(
            f"Give a path, a DataFrame or a Series, not this {type(frame).__name__}: {error}."
        ) from None
    return _table("the DataFrame", stored.columns, stored.column_names)


def _from_json(path: Path) -> Table:
    check_size(path, MAX_JSON_BYTES)
    try:
        lists = msgspec.json.decode(path.read_text("utf-8-sig"), type=dict[str, list[Any]])
        columns = [pa.array(lists.keys(), pa.string()), pa.array(lists.values())]
    except (ValueError, OverflowError, msgspec.MsgspecError, pa.ArrowException) as error:
        raise DataError(f"{path} must map each node's id to a list of features: {error}.") from None
    return _table(path, columns, ["node", path.name])


def check_size(path: Path, limit: int = MAX_BYTES) -> None:
    if not path.is_file():
        raise DataError(f"There is no file {path}.")
    if path.stat().st_size > limit:
        raise DataError(f"{path} is larger than the limit of {limit >> 20:,} MiB for its format.")


def _table(path: object, columns: list[Column], header: list[Any] | None) -> Table:
    named: dict[str, Column] = {}
    for number, column in enumerate(columns, 1):
        title = header[number - 1] if header else None
        if not title and column.null_count == len(column):
            continue  # Left by a separator at the end of each row.
        name = plain(title) if title else f"unnamed_{number}" if header else str(number)
        if name in named:
            raise DataError(f"{path} has two columns called '{name}'. Rename one.")
        named[name] = column
    if not named or not len(columns[0]):
        raise DataError(f"{path} is empty. Give a file with at least one row of data.")
    return Table(path, named, header is not None)
