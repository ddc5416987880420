"""Numbers in columns of text."""

from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from labpoison_core import DataError
from labpoison_core.arrays import Floats
from labpoison_formats.tables import NUMBER, Column, Table, null_where

GAPS = ["nan", "null", "n/a", "#n/a", "<na>", "?"]  # Never a class's name.
_NUMERIC_GAPS = [*GAPS, "na", "none", "-", "."]
_GROUPED = r"^[+-]?\d{1,3}([., '\x{a0}\x{202f}]\d{3})+([.,]\d+)?$"
_THOUSANDS_OR_DECIMALS = r"^[+-]?[1-9]\d{0,2},\d{3}$"


def without(column: Column, words: list[str]) -> Column:
    """Return the column with null in place of these words, in any case."""
    return null_where(pc.is_in(pc.utf8_lower(column), pa.array(words)), column)


def first_row(mask: Column) -> int:
    return int(pc.index(mask, True).as_py())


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
        numeric = pc.or_(is_number, pc.match_substring_regex(column, f"{_GROUPED}|(?i)^[+-]?inf$"))
        if pc.mean(numeric).as_py() < 0.9:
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
