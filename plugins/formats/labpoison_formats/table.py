"""A table whose cells are as they were written, and the role of each of its columns."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any
from unicodedata import normalize

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from labpoison_core import DataError
from labpoison_core.errors import suggest
from labpoison_formats.names import ROW_NUMBERS, plain

type Column = Any  # An Arrow array.

NUMBER = r"^[+-]?(\d+[.,]?\d*|[.,]\d+)([eE][+-]?\d+)?$"
SHOWN = 12  # Columns that a message lists.


@dataclass(eq=False)
class Table:
    """Columns by `plain` name. Without a header they are named 1, 2, ...; empty cells are null.

    Attributes
    ----------
    path
        What messages call the table.
    content
        What it holds: ``"edges"``, ``"labels"``, ``"features"`` or ``"ids"``.
    titles
        Each column's name as it is written.
    is_named
        Whether the names are words, and not the columns' numbers.
    roles
        The columns whose role has been decided.
    skipped
        The rows above the table, such as a title.
    """

    path: object
    content: str
    columns: dict[str, Column]
    titles: dict[str, str]
    is_named: bool
    roles: dict[str, str] = field(default_factory=dict)
    skipped: list[str] = field(default_factory=list)

    @classmethod
    def of(
        cls, path: object, content: str, columns: Sequence[Column], header: Sequence[Any] | None
    ) -> Table:
        table = cls(path, content, {}, {}, bool(header) and not is_numbering(header or ()))
        for number, column in enumerate(columns, 1):
            title = header[number - 1] if header else None
            if not title and column.null_count == len(column):
                continue  # Left by a separator at the end of each row.
            title = title or (f"unnamed_{number}" if header else str(number))
            if plain(title) in table.columns:
                if content != "edges":
                    raise DataError(f"{path} has two columns called '{title}'. Rename one.")
                title = f"{title}_{number}"
            table.columns[plain(title)], table.titles[plain(title)] = column, title
        if not table.columns or not len(table):
            raise DataError(f"{path} is empty. Give a file with at least one row of data.")
        return table

    def __len__(self) -> int:
        return len(next(iter(self.columns.values())))

    @property
    def free(self) -> list[str]:
        """The columns that have no role yet, except for one that only numbers the rows."""
        return [name for name in self.columns if name not in self.roles and name not in ROW_NUMBERS]

    @property
    def scalars(self) -> list[str]:
        """The `free` columns with one value in a cell."""
        return [name for name in self.free if not pa.types.is_nested(self.columns[name].type)]

    def with_role(self, role: str) -> list[str]:
        return [name for name in self.columns if self.roles.get(name) == role]

    def assign(self, name: object, role: str) -> str:
        """Give a column its role, and return its key."""
        if (key := plain(name)) not in self.columns:
            raise DataError(f"{self.path} has no column '{name}'. {suggest(key, self.columns)}")
        if (other := self.roles.setdefault(key, role)) != role:
            raise DataError(f"{self.path}: column '{name}' cannot be both {other} and {role}.")
        return key

    def first_of(self, names: Iterable[str]) -> str | None:
        free = set(self.free)
        return next((name for name in names if name in free), None)

    def text(self, name: str) -> Column:
        try:
            return self.columns[name].cast(pa.string())
        except pa.ArrowException:
            raise DataError(
                f"{self.path}: column '{name}' must hold one text or number in each cell."
            ) from None

    def distinct(self, name: str) -> int:
        return int(pc.count_distinct(self.text(name)).as_py())

    def error(self, name: str, row: int, problem: str) -> DataError:
        cell = self.columns[name][row].as_py()
        cell = "" if cell is None else str(cell)[:60]
        return DataError(f"{self.path}, data row {row + 1}: '{cell}' in column {name} {problem}")

    def question(self, problem: str, option: str) -> DataError:
        """Return an error that shows the columns, each with its first cell, and the remedy."""
        shown = [
            f"{self.titles[name]} ({str(column[0].as_py())[:20]})"
            for name, column in list(self.columns.items())[:SHOWN]
        ]
        more = f", and {len(self.columns) - SHOWN} more" if len(self.columns) > SHOWN else ""
        return DataError(
            f"{self.path}: {problem} Choose with {option}. Its columns, with their first cells: "
            f"{', '.join(shown)}{more}."
        )


def is_numbering(row: Sequence[Any]) -> bool:
    """Return whether a row is 0, 1, 2, ..., as pandas names columns, with or without an index."""
    cells = [
        str(x)
        for i, x in enumerate(row)
        if (x not in (None, "") or i) and plain(x) not in ROW_NUMBERS
    ]
    return bool(cells) and cells == list(map(str, range(len(cells))))


def null_where(mask: Column, column: Column) -> Column:
    """Return the column with null where `mask` is true.

    Not by ``if_else``, which before pyarrow 24 garbles text that is a slice of a longer column.
    """
    if not pc.any(mask).as_py():
        return column
    rows = np.arange(len(column))
    return column.take(pa.array(rows, mask=np.asarray(mask.fill_null(False))))


def first_row(mask: Column) -> int:
    return int(pc.index(mask, True).as_py())


def count(column: Column, cell: str | None) -> int:
    """Count the cells of a column of text that equal `cell`."""
    if cell is None or column.type != pa.string():
        return 0
    return pc.sum(pc.equal(column, cell)).as_py() or 0


def shared(values: Column, others: Column) -> int:
    """Count the `values` that are among the `others`."""
    return pc.sum(pc.is_in(values, others)).as_py() or 0


def column_of(values: Iterable[Any]) -> Column:
    """Make a column of Python values: lists stay lists, and all else becomes text."""
    cells = [x.tolist() if hasattr(x, "tolist") else x for x in values]
    if any(isinstance(cell, list | tuple) for cell in cells):
        lists = [None if x is None else np.ravel(x) for x in cells]
        has_text = any(x.dtype.kind == "U" for x in lists if x is not None)
        return pa.array(
            [x if x is None else (x.astype(str) if has_text else x).tolist() for x in lists]
        )
    return pa.array([_as_text(cell) for cell in cells], pa.string())


def _as_text(value: Any) -> str | None:
    value = value.decode() if isinstance(value, bytes) else value
    if isinstance(value, float) and (value.is_integer() or value != value):
        return str(int(value)) if value == value else None
    return None if value is None else normalize("NFC", str(value).strip()) or None
