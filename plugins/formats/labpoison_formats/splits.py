"""The user's own split, in a table of nodes."""

import numpy as np
import pyarrow.compute as pc

from labpoison_core.arrays import Ints
from labpoison_core.data import TEST, TRAIN, VALIDATION
from labpoison_formats.tables import Table

_PARTS = {
    **dict.fromkeys(("train", "training"), TRAIN),
    **dict.fromkeys(("val", "valid", "validation", "dev"), VALIDATION),
    **dict.fromkeys(("test", "testing"), TEST),
}
_YES, _NO = ("1", "1.0", "true", "yes"), ("0", "0.0", "false", "no", "")


def read_roles(table: Table, ignored: set[str]) -> tuple[Ints, set[str]]:
    """Return each row's part in the split, or 0, and the columns that say so."""

    def words(name: str) -> np.ndarray:
        return pc.utf8_lower(table.text(name)).fill_null("").to_numpy(zero_copy_only=False)

    def refuse(name: str, rows: np.ndarray, problem: str) -> None:
        if rows.any():
            advice = f"{problem}. Correct it, or give --ignore-column {name}."
            raise table.error(name, int(rows.argmax()), advice)

    roles, present = np.zeros(len(table), np.intp), table.columns.keys() - ignored
    masks = {f"{part}_mask": role for part, role in _PARTS.items() if f"{part}_mask" in present}
    for name, role in masks.items():
        refuse(name, ~np.isin(words(name), _YES + _NO), "is neither true nor false")
        marked = np.isin(words(name), _YES)
        refuse(name, marked & (roles > 0), "puts the node in a second part of the split")
        roles[marked] = role
    for name in () if masks else sorted(present & {"split", "set", "subset", "partition"}):
        odd = ~np.isin(words(name), [*_PARTS, ""])
        if not odd.any():
            return np.array([_PARTS.get(word, 0) for word in words(name)]), {name}
        refuse(name, odd & (name == "split"), "is not train, val or test")
    return roles, set(masks)
