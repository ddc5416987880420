"""The user's own splits, in tables of nodes."""

from collections import defaultdict
from collections.abc import Iterator
from typing import Any

import numpy as np
import pyarrow.compute as pc
from numpy.typing import NDArray

from labpoison_formats.identity import Nodes
from labpoison_formats.names import GAPS, MASK, SPLIT
from labpoison_formats.table import Column, Table

_PARTS = (("train", "training"), ("val", "valid", "validation", "dev"), ("test", "testing"))
_NO_PART = ("", "na", "none", "unlabeled", "unlabelled", *GAPS)
_YES, _NO = ("1", "1.0", "true", "yes"), ("0", "0.0", "false", "no", *_NO_PART)


def read_splits(tables: list[Nodes], ids: Column) -> list[NDArray[Any]] | None:
    """Return masks of the training, validation and test nodes, with a column for each split."""
    is_declared = any(nodes.table.with_role("split") for nodes in tables)
    for nodes in tables:
        table = nodes.table
        if is_declared:
            splits = [_from_words(table, name) for name in table.with_role("split")]
        else:
            splits = list(_from_masks(table)) or [
                _from_words(table, name) for name in table.scalars if _holds_parts(table, name)
            ]
        if splits:
            masks = np.zeros((3, len(ids), len(splits)), bool)
            part, row, split = np.nonzero(np.stack(splits, -1))
            masks[part, pc.index_in(nodes.ids, ids).to_numpy()[row], split] = True
            return list(masks)
    return None


def _holds_parts(table: Table, name: str) -> bool:
    if not SPLIT.fullmatch(name):
        return False
    return name == "split" or bool(np.isin(_words(table, name), sum(_PARTS, _NO_PART)).all())


def _from_words(table: Table, name: str) -> NDArray[Any]:
    words = _words(table, table.assign(name, "split"))
    _refuse(table, name, ~np.isin(words, sum(_PARTS, _NO_PART)), "is not train, val or test")
    return np.stack([np.isin(words, part) for part in _PARTS])


def _from_masks(table: Table) -> Iterator[NDArray[Any]]:
    """Yield each split. Columns such as `is_test` count only beside one such as `is_train`."""
    splits = defaultdict(list)
    for match in filter(None, map(MASK.fullmatch, table.scalars)):
        splits[match[3]].append(match)
    for matches in splits.values():
        if not {"train", "test"} <= {match[1] for match in matches}:
            matches = [match for match in matches if match[2]]
        masks = np.zeros((3, len(table)), bool)
        for match in matches:
            words = _words(table, name := table.assign(match[0], "split"))
            _refuse(table, name, ~np.isin(words, _YES + _NO), "is neither true nor false")
            marked = np.isin(words, _YES)
            _refuse(table, name, marked & masks.any(0), "puts the node in a second part")
            masks[[match[1] in part for part in _PARTS]] |= marked
        if matches:
            yield masks


def _words(table: Table, name: str) -> NDArray[Any]:
    return pc.utf8_lower(table.text(name)).fill_null("").to_numpy(zero_copy_only=False)


def _refuse(table: Table, name: str, rows: NDArray[Any], problem: str) -> None:
    if rows.any():
        advice = f"Correct it, or give --ignore-column {name} or --feature-column {name}."
        raise table.error(name, int(rows.argmax()), f"{problem}. {advice}")
