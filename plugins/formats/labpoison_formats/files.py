"""Read a table with the library for its format."""

import json
import re
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet
from scipy import sparse

from labpoison_core import DataError
from labpoison_core.errors import describe
from labpoison_formats.folders import suffix_of
from labpoison_formats.names import FILES, INDEX
from labpoison_formats.record import Record
from labpoison_formats.table import Table, column_of
from labpoison_formats.text import MAX_BYTES, Cells, read_bytes, read_cells, without_blanks

MAX_JSON_BYTES = 2**30
MAX_SHEET_BYTES = 2**28
MAX_CELLS = 10**9


def read_table(source: Any, content: str, record: Record) -> Table | Cells:
    """Read a file, a DataFrame or an array. `with_header` makes a table of `Cells`."""
    if not isinstance(source, str | PathLike):
        return _from_object(source, content)
    check_size(path := Path(source).expanduser())
    try:
        match suffix_of(path):
            case ".parquet":
                return _from_parquet(path, content)
            case ".xlsx":
                return _from_workbook(path, content, record)
            case ".json" | ".jsonl":
                return from_json(path, read_json(path), content)
            case ".npy":
                return _from_array(path, np.load(path, mmap_mode="r"), content)
            case ".npz":
                return _from_array(path, sparse.load_npz(path), content)
            case _:
                return read_cells(path, content)
    except (pa.ArrowException, ValueError, TypeError, OverflowError, EOFError, OSError) as error:
        raise DataError(f"Cannot read {path} as a table ({describe(error)[:300]}).") from None


def check_size(path: Path, limit: int = MAX_BYTES) -> None:
    if not path.is_file():
        raise DataError(f"There is no file {path}.")
    if path.stat().st_size > limit:
        raise DataError(f"{path} is larger than the limit of {limit >> 20:,} MiB for its format.")


def read_json(path: Path) -> Any:
    """Return the value in a JSON file, or the list of those in a .jsonl file."""
    check_size(path, MAX_JSON_BYTES)
    try:
        data = read_bytes(path, MAX_JSON_BYTES)
        if suffix_of(path) == ".jsonl":
            return [json.loads(line) for line in data.splitlines() if line.strip()]
        return json.loads(data)
    except (ValueError, RecursionError) as error:
        raise DataError(f"Cannot read {path} as JSON: {error}.") from None


def from_json(path: object, value: Any, content: str) -> Table:
    """Read a list of records, of rows or of ids, or an object with an entry for each id."""
    if isinstance(value, dict) and len(value) == 1:  # As in {"edges": [...]}.
        [value] = value.values()
    if isinstance(value, dict) and all(isinstance(entry, dict) for entry in value.values()):
        value = [{"id": key} | entry for key, entry in value.items()]
    if isinstance(value, dict) and content == "edges":  # Each id's neighbours, or graph's edges.
        rows = [[key, *np.ravel(end).tolist()] for key, ends in value.items() for end in ends or ()]
        if any(len(row) > 4 for row in rows):
            raise DataError(f"{path} needs a list of pairs, one for each edge, under each id.")
        names = ["graph_id", "source", "target", "weight"][len(rows[0]) < 3 if rows else 0 :]
        value = [dict(zip(names, row, strict=False)) for row in rows]
    if isinstance(value, dict):
        name = "label" if content == "labels" else Path(str(path)).name
        return Table.of(path, content, [column_of(value), column_of(value.values())], ["id", name])
    if not isinstance(value, list):
        raise DataError(f"{path} must hold a list of rows, or an object with an entry for each id.")
    if all(isinstance(row, dict) for row in value):
        return from_records(path, value, content)
    if content == "features":
        return _from_array(path, np.array(value, float), content)
    columns = zip(*(row if isinstance(row, list) else [row] for row in value), strict=True)
    return Table.of(path, content, list(map(column_of, columns)), None)


def from_records(path: object, records: list[dict[Any, Any]], content: str) -> Table:
    keys = list(dict.fromkeys(key for record in records for key in record))
    try:
        columns = [column_of(record.get(key) for record in records) for key in keys]
    except (pa.ArrowException, ValueError, OverflowError) as error:
        raise DataError(f"{path}: a list holds values of several kinds ({error}).") from None
    return Table.of(path, content, columns, list(map(str, keys)))


def _from_parquet(path: Path, content: str) -> Table:
    about = pyarrow.parquet.read_metadata(path)
    if max(about.num_rows, 1) * about.num_columns > MAX_CELLS:
        raise DataError(f"{path} has more than the limit of {MAX_CELLS:,} cells.")
    stored = pyarrow.parquet.read_table(path, partitioning=None)
    for index in (stored.schema.pandas_metadata or {}).get("index_columns", []):
        if isinstance(index, dict):  # Pandas stores a range of ids by its bounds.
            ids = pa.array(range(index["start"], index["stop"], index["step"])[: len(stored)])
            stored = stored.append_column(index["name"] or INDEX, ids)
    return Table.of(path, content, stored.columns, stored.column_names)


def _from_workbook(path: Path, content: str, record: Record) -> Cells:
    """Read the only sheet that has cells, or the one whose name says that it has the `content`."""
    import pandas as pd
    from python_calamine import CalamineError

    check_size(path, MAX_SHEET_BYTES)
    try:
        sheets = pd.read_excel(
            path, None, header=None, dtype=object, na_filter=False, engine="calamine"
        )
    except CalamineError as error:
        raise ValueError(error) from None
    names = filled = [name for name, rows in sheets.items() if rows.size]
    for role in (content, "nodes") if content != "edges" else (content,):
        if len(names) > 1:
            names = [x for x in filled if re.search(FILES.get(role, role), x.lower())] or filled
    if len(names) != 1:
        raise DataError(
            f"{path} needs one sheet of {content}, and has: {', '.join(filled) or 'no cells'}. "
            f"Name that sheet '{content}'."
        )
    record.sheets.setdefault(path, set(filled)).discard(names[0])
    columns = [column_of(cells) for cells in sheets[names[0]].to_numpy().T]
    return Cells(path, without_blanks(columns))


def _from_object(source: Any, content: str) -> Table:
    if not hasattr(source, "iloc"):
        array = source.numpy(force=True) if hasattr(source, "is_cuda") else source
        return _from_array(f"the array of {content}", array, content)
    frame = source.to_frame(source.name or "label") if source.ndim == 1 else source
    try:
        stored = pa.Table.from_pandas(frame, preserve_index=True)
    except (pa.ArrowException, TypeError, ValueError) as error:
        raise DataError(f"Cannot read the DataFrame of {content}: {error}.") from None
    return Table.of("the DataFrame", content, stored.columns, stored.column_names)


def _from_array(path: object, array: Any, content: str) -> Table:
    """Read edges as pairs or as an adjacency matrix, and anything else as a row for each node."""
    if not sparse.issparse(array):
        array = np.asarray(array)
    if array.ndim not in (1, 2) or (array.ndim == 1 and content == "edges"):
        raise DataError(f"{path} has the shape {array.shape}, which is no table of {content}.")
    if content == "edges" and (sparse.issparse(array) or len(array) == array.shape[1] > 3):
        matrix = sparse.coo_array(array)
        columns = [matrix.row, matrix.col, matrix.data.astype(float)]
        return Table.of(path, content, list(map(pa.array, columns)), ["source", "target", "weight"])
    if content == "edges":
        ends = array if len(array) <= 3 < array.shape[1] else array.T
        return Table.of(path, content, list(map(pa.array, ends)), None)
    if np.prod(array.shape, dtype=float) > MAX_CELLS:
        raise DataError(f"{path} has more than the limit of {MAX_CELLS:,} cells.")
    values = (array.toarray() if hasattr(array, "toarray") else array).reshape(array.shape[0], -1)
    if content == "features" and array.ndim == 1:
        return Table.of(path, content, [column_of(values[:, 0])], [Path(str(path)).stem])
    if content == "labels" and values.shape[1] > 1 and np.isin(values, (0, 1)).all():
        if values.sum(1).max() > 1:
            raise DataError(f"{path} gives some nodes several classes. Each needs at most one.")
        values = np.where(values.any(1), values.argmax(1), np.nan)[:, None]
    if content == "features":
        flat = pa.array(values.ravel().astype(np.result_type(values, np.float32)))
        column = pa.FixedSizeListArray.from_arrays(flat, values.shape[1])
        return Table.of(path, content, [column], [Path(str(path)).name])
    header = ["label"] if content == "labels" and values.shape[1] == 1 else None
    return Table.of(path, content, [column_of(cells) for cells in values.T], header)
