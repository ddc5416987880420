"""The cells of a file of delimited text."""

import gzip
import re
import unicodedata
import zlib
from collections import Counter
from dataclasses import dataclass, field
from functools import reduce
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from labpoison_core import DataError
from labpoison_formats.folders import suffix_of
from labpoison_formats.names import is_column_name
from labpoison_formats.table import Column, null_where

MAX_BYTES = 2**33
TITLE_ROWS = 20
_COMMENT = r"[#%](?:[\s#%]|$)"
_LEADING_COMMENTS = re.compile(rb"(?:(?:[#%][ \t#%][^\r\n]*|[#%])?[\r\n]+)*")
_FIRST_LINES = re.compile(rb"(?:[^\r\n]*[\r\n]*){60}")
_QUOTED = re.compile(r'(?<![^,;|\s])"(?:[^"]|"")*"')


@dataclass
class Cells:
    """The rows of a text file or a sheet, among which a header may be.

    `titles` are the rows above them that have another number of fields, and `uneven` is the error
    to raise if those turn out not to be titles.
    """

    path: object
    columns: list[Column]
    titles: list[str] = field(default_factory=list)
    uneven: DataError | None = None


def read_bytes(path: Path, limit: int = MAX_BYTES) -> bytes:
    """Return a file's text in UTF-8, unpacked and with its accents composed."""
    parts, size = [], 0
    try:
        with gzip.open(path) if path.suffix.lower() == ".gz" else path.open("rb") as file:
            while size <= limit and (part := file.read(2**26)):
                parts.append(part)
                size += len(part)
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise DataError(f"Cannot unpack {path}: {error}.") from None
    if size > limit:
        raise DataError(f"{path} unpacks to more than the limit of {limit >> 20:,} MiB.")
    if (data := b"".join(parts)).isascii():
        return data
    try:
        return unicodedata.normalize("NFC", data.decode("utf-8-sig")).encode()
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise DataError(f"{path}, line {line}: the text is not UTF-8. Save it as that.") from None


def read_cells(path: Path, content: str) -> Cells:
    """Split the lines at tabs, semicolons, commas, bars or blanks: whichever does so evenly."""
    whole = read_bytes(path)
    start = _LEADING_COMMENTS.match(whole).end()  # type: ignore[union-attr]
    if not (data := whole[start:]) or data.isspace():
        raise DataError(f"{path} is empty. Give a file with at least one row of data.")
    if content == "edges":  # NetworkX writes an edge's attributes as a dict.
        data = re.sub(rb" \{(?:'[^}]*)?'weight': ([^,}]+)[^}]*\}", rb" \1", data)
    head = _FIRST_LINES.match(data)[0]  # type: ignore[index]
    has_blanks = content != "ids" and suffix_of(path) not in (".csv", ".tsv")
    separator, width, above = _layout(head.decode(), "\t;,| " if has_blanks else "\t;,|")
    comment = whole[:start].decode().strip().rpartition("\n")[2].lstrip("#% ")
    names = comment.split(separator.strip(" ") or None)
    if len(names) == width > 1 and (separator != " " or any(map(is_column_name, names))):
        data, above = f"{comment}\n".encode() + data, 0  # A header that is written as a comment.
    if separator == " ":
        data = _single_blanks(data)
    cells = Cells(path, [])

    def on_uneven_row(row: Any) -> str:
        if not row.text.strip(f"{separator} \t") or re.match(_COMMENT, row.text):
            return "skip"
        if row.number <= above:
            cells.uneven = cells.uneven or _uneven(path, whole, row, content)
            cells.titles.append(row.text)
            return "skip"
        cells.uneven = _uneven(path, whole, row, content)
        return "error"

    keys = list(map(str, range(width)))
    try:
        cells.columns = pyarrow.csv.read_csv(
            pa.BufferReader(data),
            pyarrow.csv.ReadOptions(
                use_threads=False, column_names=keys, block_size=max(2**24, 2 * len(head))
            ),
            pyarrow.csv.ParseOptions(
                delimiter=separator, newlines_in_values=True, invalid_row_handler=on_uneven_row
            ),
            pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(keys, pa.string())),
        ).columns
    except pa.ArrowException as error:
        raise cells.uneven or DataError(f"Cannot read {path}: {error}.") from None
    last = cells.columns[-1]
    if len(last) and last[-1].as_py().endswith(("\n", "\r")) and not data.rstrip().endswith(b'"'):
        raise DataError(f"{path}: a quote in row {len(last)} is never closed. Close or remove it.")
    cells.columns = without_blanks(cells.columns)
    _complete_header(cells, separator)
    if pc.all(pc.ends_with(cells.columns[-1], ";")).as_py():  # As in `1<TAB>2;`.
        cells.columns[-1] = pc.utf8_rtrim(cells.columns[-1], "; ")
    return cells


def without_blanks(columns: list[Column]) -> list[Column]:
    """Trim each cell, make the empty ones null, and drop empty rows and comments."""
    tidy = []
    for column in columns:
        if pc.any(pc.starts_with(column, ' "')).as_py():  # Quoted after a separator and a blank.
            column = pc.replace_substring_regex(column, '^ "(.*)"$', r"\1")
        trimmed = pc.utf8_trim_whitespace(column)
        tidy.append(null_where(pc.equal(trimmed, ""), trimmed))
    if all(column.null_count for column in tidy):
        filled = reduce(pc.or_, map(pc.is_valid, tidy))
        tidy = [column.filter(filled) for column in tidy]
    if pc.any(pc.starts_with(tidy[0][1:], "#")).as_py():
        is_data = pc.invert(pc.match_substring_regex(tidy[0], f"^{_COMMENT}")).fill_null(True)
        tidy = [column.filter(is_data) for column in tidy]
    return tidy


def _layout(head: str, separators: str) -> tuple[str, int, int]:
    """Return the separator, the usual number of fields, and the lines above the first such row.

    Ties go to the earlier separator.
    """
    lines = re.findall(r"[^\r\n]+", _QUOTED.sub("x", head))

    def split(separator: str) -> list[list[str]]:
        return [line.split(separator.strip(" ") or None) for line in lines]

    def evenness(separator: str) -> tuple[int, int]:
        widths = list(map(len, split(separator)))
        [(width, rows)] = Counter(width for width in widths if width > 1).most_common(1) or [(1, 0)]
        return (rows, width) if widths[0] > 1 or 2 * rows > len(lines) else (0, 1)

    separator = max(separators, key=lambda separator: evenness(separator)[0])
    width = evenness(separator)[1]
    is_row = (len(row) == width and "".join(row[-width + 1 :]).strip() for row in split(separator))
    return separator, width, min(TITLE_ROWS, next((i for i, x in enumerate(is_row) if x), 0))


def _single_blanks(data: bytes) -> bytes:
    data = re.sub(rb"  +", b" ", data.replace(b"\t", b" ").replace(b"\r", b"\n"))
    return data.replace(b" \n", b"\n").replace(b"\n ", b"\n").strip(b" ")


def _complete_header(cells: Cells, separator: str) -> None:
    """Take back a header that lacks only empty fields at the end or, as R's does, the first."""
    names = cells.titles[-1].rstrip(f"{separator} ").split(separator) if cells.titles else []
    if len(names) == len(cells.columns) - 1 and all(name.startswith('"') for name in names):
        names = ["", *names] if cells.columns[-1].null_count < len(cells.columns[-1]) else names
    rest = cells.columns[len(names) :]
    if 1 < len(names) <= len(cells.columns) and all(len(c) == c.null_count for c in rest):
        cells.titles.pop()
        cells.columns = [
            pa.chunked_array([pa.array([name.strip('" ') or None], pa.string()), *column.chunks])
            for name, column in zip(names, cells.columns, strict=False)
        ]


def _uneven(path: Path, whole: bytes, row: Any, content: str) -> DataError:
    found = re.search(rb"(?<![^\r\n])" + re.escape(row.text.encode()) + rb"(?![^\r\n])", whole)
    line = whole.count(b"\n", 0, found.start()) + 1 if found else row.number
    return DataError(
        f"{path}, line {line}: '{row.text[:60].splitlines()[0]}' has {row.actual_columns} fields, "
        f"where most rows have {row.expected_columns}. Give every row as many, and put quotes "
        "around a cell that holds the separator."
        + (
            " An adjacency list is not read: write a row for each edge."
            if content == "edges"
            else ""
        )
    )
