"""Lists in cells: a vector for each node, or the features that it has."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from labpoison_core.arrays import Ints
from labpoison_formats.cells import codes_of, is_mostly, without
from labpoison_formats.names import GAPS
from labpoison_formats.table import Column, Table, first_row

_ITEM = r"(?i:[+-]?(\d+\.?\d*|\.\d+)(e[+-]?\d+)?|nan)"
_BARE = rf"^{_ITEM}([,;|\s]+{_ITEM})*[,;]?$"
_BRACKETED = r"(?s)^(?:tensor\(|array\()?[\[({]+([^:]*?)[\])}]+(?:, \w+=.*\))?$"


def lists_in(table: Table, name: str) -> tuple[Column, Ints] | None:
    """Return all the items of a column of lists, and each list's length; or None for no lists."""
    column = table.columns[name]
    is_text = not hasattr(column.type, "value_field")
    if is_text:
        column = without(table.text(name), [*GAPS, "na"])
        if not is_mostly(column, f"{_BARE}|{_BRACKETED}"):
            return None
        column = _split(pc.replace_substring_regex(column, _BRACKETED, r"\1"))
    items, owners = pc.list_flatten(column), pc.list_parent_indices(column).to_numpy()
    if is_text:
        items = pc.utf8_trim(items, " \t\r\n'\"")
        filled = pc.not_equal(items, "")
        items, owners = items.filter(filled), owners[np.asarray(filled)]
        items = _typed(table, name, items, owners)
    elif pa.types.is_string(items.type) and is_mostly(items, r"^-?\d*\.\d"):
        items = _typed(table, name, items, owners)
    elif pa.types.is_nested(items.type):
        raise table.error(name, 0, "is a list of lists. Flatten it.")
    return items, np.bincount(owners, minlength=len(column))


def _split(column: Column) -> Column:
    for separator in ";|,":
        if pc.any(pc.match_substring(column, separator)).as_py():
            return pc.split_pattern(column, separator)
    return pc.ascii_split_whitespace(column)


def _typed(table: Table, name: str, items: Column, owners: Ints) -> Column:
    if pc.all(pc.ascii_is_decimal(items)).as_py():
        return items.cast(pa.int64())
    plain = pc.utf8_ltrim(pc.replace_substring(items, ",", "."), "+")
    try:
        return plain.cast(pa.float64())
    except pa.ArrowInvalid:
        odd = first_row(pc.invert(pc.match_substring_regex(plain, f"^{_ITEM}$")))
        if is_mostly(plain, rf"^({_ITEM}|\.\.\.)$"):
            advice = f"has '{items[odd]}' among its numbers. Write out the whole vector."
            raise table.error(name, int(owners[odd]), advice) from None
        return items


def are_vectors(items: Column, lengths: Ints) -> bool | None:
    """Return whether the lists are vectors, and not the features present; None if either could be.

    That is the case for equally long lists of whole numbers, none of which has one twice.
    """
    if not pa.types.is_integer(items.type):
        return not (pa.types.is_string(items.type) or pa.types.is_large_string(items.type))
    if not np.isin(lengths, (0, int(lengths.max()))).all():
        return False
    rows = np.sort(np.asarray(items).reshape(-1, lengths.max()))
    return True if rows.min() < 0 or (np.diff(rows) == 0).any() else None


def look_like_indices(items: Column, width: int) -> bool:
    """Whether equally long lists draw on one stock of values that recur, as features' ids do."""
    rows = np.asarray(items).reshape(-1, width)
    middle = np.median(rows, axis=0)
    mix = (rows.max(0)[:-1] >= middle[1:]) & (rows.min(0)[1:] <= middle[:-1])
    mix &= (rows.max(0)[1:] >= middle[:-1]) & (rows.min(0)[:-1] <= middle[1:])
    return bool(2 * codes_of(items)[1] <= len(items) and (width == 1 or mix.mean() > 0.5))
