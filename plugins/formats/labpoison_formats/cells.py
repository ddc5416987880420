"""The ids, numbers and dates in a column of text."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from labpoison_core import DataError
from labpoison_core.arrays import Floats, Ints
from labpoison_formats.names import GAPS
from labpoison_formats.table import NUMBER, Column, Table, first_row, null_where

MOSTLY = 0.9  # The share of a column's cells that decides what kind of column it is.
_NUMERIC_GAPS = [*GAPS, "na", "nat", "none", "-", "."]
_GROUPED = r"^[+-]?\d{1,3}([., '\x{a0}\x{202f}]\d{3})+([.,]\d+)?$"
_OTHER_NEGATIVE = r"^(\x{2212}[\d.,]+|[\d.,]+-|\([\d.]+\))$"
_THOUSANDS_OR_DECIMALS = r"^[+-]?[1-9]\d{0,2},\d{3}$"
_DATE = r"^(\d{1,4}[-/.]\d\d?[-/.]\d{1,4}|\d\d?[- ]\pL{3,}[- ]\d+|\pL{3,} \d\d?, \d{4})([ T].*)?$"
_SECONDS_A_DAY = 86_400


def without(column: Column, words: Sequence[str]) -> Column:
    """Return the column with null in place of these words, in any case."""
    return null_where(pc.is_in(pc.utf8_lower(column), pa.array(words)), column)


def is_mostly(column: Column, pattern: str) -> bool:
    """Return whether most of a column's first cells match a regular expression."""
    return (
        pc.mean(pc.match_substring_regex(column.drop_null()[:1000], pattern)).as_py() or 0
    ) >= MOSTLY


def codes_of(column: Column) -> tuple[Ints, int]:
    """Number the distinct values in sorted order, with -1 for null. Return their count too."""
    levels = pc.unique(column).drop_null().sort()
    return pc.index_in(column, levels).fill_null(-1).to_numpy(), len(levels)


def ids_in(table: Table, name: str) -> Column:
    """Return a column of ids as text."""
    ids = table.text(name)
    if ids.null_count:
        advice = "is empty, so the row names no node. Fill it in, or remove the row."
        raise table.error(name, first_row(pc.is_null(ids)), advice)
    if is_mostly(ids[:100], r"^\d\.\d{18}e\+\d\d$"):  # As numpy.savetxt writes whole numbers.
        return pa.array(numbers(table, name)).cast(pa.string())
    return ids


def look_up(table: Table, name: str, positions: Mapping[str, int], what: str) -> Ints:
    """Return the position of each cell of a column. A cell that has none is not a `what`."""
    cells = table.text(name).to_pylist()
    for row, cell in enumerate(cells):
        if cell not in positions:
            advice = f"is not a {what}. Write it as the data does, like '{next(iter(positions))}'."
            raise table.error(name, row, advice)
    return np.array([positions[cell] for cell in cells])


def numbers(table: Table, name: str) -> Floats | None:
    """Return a column's numbers, with NaN in its gaps, or None if it is mostly other text."""
    column = table.columns[name]
    if not (pa.types.is_integer(column.type) or pa.types.is_floating(column.type)):
        column = table.text(name)
        if pc.all(pc.ascii_is_decimal(column)).as_py() is not True:
            column = _spelled_plainly(table, name, without(column, _NUMERIC_GAPS))
    if column is None:
        return None
    values = column.cast(pa.float64(), safe=False).to_numpy(zero_copy_only=False)
    if np.isinf(values).any():
        raise table.error(name, int(np.isinf(values).argmax()), "is infinite. Leave it empty.")
    return values


def _spelled_plainly(table: Table, name: str, column: Column) -> Any:
    is_number = pc.match_substring_regex(column, NUMBER)
    if pc.any(odd := pc.invert(is_number)).as_py():
        spellings = f"{_GROUPED}|{_OTHER_NEGATIVE}|(?i)^[+-]?inf$"
        numeric = pc.or_(is_number, pc.match_substring_regex(column, spellings))
        if pc.mean(numeric).as_py() < MOSTLY:
            return None
        advice = "is not a plain number, unlike the rest. Write it like 1234.5, or leave it out."
        raise table.error(name, first_row(odd), advice)
    commas = pc.match_substring(column, ",")
    if not pc.any(commas).as_py():
        return pc.utf8_ltrim(column, "+")
    unclear = pc.match_substring_regex(column.filter(commas), _THOUSANDS_OR_DECIMALS)
    is_mixed = pc.any(pc.match_substring(column, ".")).as_py()
    if is_mixed or (pc.all(unclear).as_py() and not pc.all(commas).as_py()):
        advice = "could have a decimal comma or a thousands comma. Write it like 1234.5."
        raise table.error(name, first_row(commas), advice)
    return pc.utf8_ltrim(pc.replace_substring(column, ",", "."), "+")


def holds_dates(table: Table, name: str) -> bool:
    return is_mostly(without(table.text(name)[:10_000], _NUMERIC_GAPS), _DATE)


def days(table: Table, name: str) -> Floats:
    """Return a column of ISO 8601 dates or times as days since 1970, with NaN in its gaps."""
    import pandas as pd

    text = without(table.text(name), _NUMERIC_GAPS)
    times = pd.to_datetime(text.to_pandas(), format="ISO8601", utc=True, errors="coerce")
    if (bad := times.isna().to_numpy() & np.asarray(text.is_valid())).any():
        raise table.error(name, int(bad.argmax()), "is not a date like 2024-01-31. Write it so.")
    return (times - pd.Timestamp(0, tz="UTC")).dt.total_seconds().to_numpy() / _SECONDS_A_DAY


def weights_of(table: Table, name: str) -> Floats:
    values = numbers(table, name)
    if values is None:
        raise DataError(
            f"{table.path}: column '{name}' does not contain numeric weights. Give --unweighted."
        )
    if (bad := ~(values >= 0)).any():
        advice = "is not a weight of 0 or more. Correct it, or give --unweighted."
        raise table.error(name, int(bad.argmax()), advice)
    return values
