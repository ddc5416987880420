"""The user's own splits, in tables of nodes."""

import re
from collections import defaultdict
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow.compute as pc
from numpy.typing import NDArray

from labpoison_formats.identity import Nodes
from labpoison_formats.names import FILES, GAPS, MASK
from labpoison_formats.table import Column, Table

_PARTS = (("train", "training"), ("val", "valid", "validation", "dev"), ("test", "testing"))
_NO_PART = ("", "na", "none", "unlabeled", "unlabelled", *GAPS)
_YES, _NO = ("1", "1.0", "true", "yes"), ("0", "0.0", "false", "no", *_NO_PART)


def read_splits(tables: list[Nodes], ids: Column) -> list[NDArray[Any]] | None:
    """Return masks of the training, validation and test nodes, with a column for each split."""
    is_declared = any(nodes.table.with_role("split") for nodes in tables)
    splits: dict[object, NDArray[Any]] = defaultdict(lambda: np.zeros((3, len(ids)), bool))
    masks = [] if is_declared else _mask_columns(tables)
    for nodes, match in masks:
        words = _words(nodes.table, name := nodes.table.assign(match[0], "split"))
        _refuse(nodes.table, name, ~np.isin(words, _YES + _NO), "is neither true nor false")
        rows, marked = pc.index_in(nodes.ids, ids).to_numpy(), np.isin(words, _YES)
        part = next(index for index, names in enumerate(_PARTS) if match[1] in names)
        taken = np.delete(splits[match[3]], part, axis=0)[:, rows].any(0)
        _refuse(nodes.table, name, marked & taken, "puts the node in a second part")
        splits[match[3]][part, rows[marked]] = True
    for nodes in tables:
        table = nodes.table
        found = [name for name in table.scalars if not is_declared and _holds_parts(table, name)]
        for name in table.with_role("split") if is_declared else found:
            parts, rows = _from_words(table, name).nonzero()
            if not masks:
                splits[table, name][parts, pc.index_in(nodes.ids, ids).to_numpy()[rows]] = True
        if (
            re.search(FILES["split"], Path(str(table.path)).name.lower())
            and table.content == "features"
            and table.free
            and not (table.with_role("split") or table.with_role("feature"))
        ):
            raise table.question("which column holds the split?", "--split-column")
    return list(np.stack(list(splits.values()), -1)) if splits else None


def _mask_columns(tables: list[Nodes]) -> list[tuple[Nodes, re.Match[str]]]:
    """A column such as `is_test` counts only beside one for another part."""
    found = [(nodes, x) for nodes in tables for x in map(MASK.fullmatch, nodes.table.scalars) if x]
    has_several = len({match[1] for _, match in found}) > 1
    return [(nodes, match) for nodes, match in found if match[2] or has_several]


def _holds_parts(table: Table, name: str) -> bool:
    """Whether a column is called `split`, or says nothing but train, val and test."""
    first = str(next(iter(table.columns[name][:1000].drop_null()), "")).lower()
    if name == "split" or first not in sum(_PARTS, _NO_PART[1:]):
        return name == "split"
    words = set(_words(table, name)) - {*_NO_PART}
    return words <= {*sum(_PARTS, ())} and not words.isdisjoint(_PARTS[0])


def _from_words(table: Table, name: str) -> NDArray[Any]:
    words = _words(table, table.assign(name, "split"))
    _refuse(table, name, ~np.isin(words, sum(_PARTS, _NO_PART)), "is not train, val or test")
    return np.stack([np.isin(words, part) for part in _PARTS])


def _words(table: Table, name: str) -> NDArray[Any]:
    return pc.utf8_lower(table.text(name)).fill_null("").to_numpy(zero_copy_only=False)


def _refuse(table: Table, name: str, rows: NDArray[Any], problem: str) -> None:
    if rows.any():
        advice = f"Correct it, or give --ignore-column {name} or --feature-column {name}."
        raise table.error(name, int(rows.argmax()), f"{problem}. {advice}")
