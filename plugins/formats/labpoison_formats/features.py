"""Features from the columns of a table of nodes."""

from collections import defaultdict
from collections.abc import Iterator
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy import sparse

from labpoison_core import DataError
from labpoison_core.arrays import Floats, Ints
from labpoison_formats.cells import GAPS, numbers, without
from labpoison_formats.identity import Nodes
from labpoison_formats.tables import ID_NAME, ROW_NUMBERS, Column, Table

NAMED = 6  # Columns that a note lists.
COPY = 0.9  # The share of a blind guess's errors that a copy of the label removes.


class Features:
    """Collects a block of features from each column, and what was done to which."""

    def __init__(self, ids: Column, labels: Ints) -> None:
        self.ids, self.labels = ids, labels
        self.blocks: list[Any] = []
        self.treated: dict[str, list[str]] = defaultdict(list)

    @property
    def matrix(self) -> Any:
        return sparse.hstack(self.blocks, format="csc") if self.blocks else None

    @property
    def notes(self) -> Iterator[str]:
        for what, names in self.treated.items():
            yield f"{what}: {', '.join(names) if len(names) <= NAMED else f'{len(names)} columns'}"

    def add(self, nodes: Nodes, skipped: set[str]) -> None:
        table = nodes.table
        names = [name for name in table.columns if name not in {nodes.key, *ROW_NUMBERS, *skipped}]
        rows = pc.index_in(nodes.ids, self.ids).to_numpy()
        _, first = np.unique(rows, return_index=True)
        token = table.first_of(("feature", "feature_id"))
        if token and len(names) <= 2 and len(first) < len(rows):
            self._add_long(table, rows, token, next((n for n in names if n != token), None))
            return
        for name in names if len(first) < len(rows) else ():
            _check_repeats(nodes, name)
        if names and (absent := len(self.ids) - len(first)):
            self.treated[f"{absent} nodes get zeros, having no row in"].append(str(table.path))
        for name in names:
            for block in self._encode(table, name, first, rows[first]):
                self.blocks.append(_placed(block, rows[first], len(self.ids)))

    def _add_long(self, table: Table, rows: Ints, token: str, value: str | None) -> None:
        """Read a row for each node and feature."""
        values = numbers(table, value) if value else np.ones(len(rows))
        if values is None:
            raise DataError(f"{table.path}: column '{value}' must hold the features' values.")
        columns, width = _codes(table.text(token).fill_null(""))
        entries = np.nan_to_num(values), (rows, columns)
        self.blocks.append(sparse.csc_array(entries, (len(self.ids), width)))
        self.treated["features from"].append(token)

    def _encode(self, table: Table, name: str, first: Ints, rows: Ints) -> Iterator[Any]:
        """Yield the column as a block, unless it is not a feature."""
        if table.holds_lists(name):
            self.treated["features from"].append(name)
            yield self._lists(table, name, table.columns[name].take(first))
            return
        values = numbers(table, name)
        if values is None:
            codes, width = _codes(pc.utf8_lower(without(table.text(name), GAPS)).take(first))
        else:
            levels, codes = np.unique(values := values[first], return_inverse=True)
            width = len(levels)
        is_unique = 2 * width > len(first)
        if _gives_away(codes, width, self.labels[rows]):
            self.treated["left out as copies of the label"].append(name)
        elif is_unique and (values is None or _is_id(table, name, values, width)):
            self.treated["left out as ids or free text"].append(name)
        else:
            self.treated["features from"].append(name)
            if values is not None and width == len(first) > 50 and not (values % 1).any():
                self.treated["perhaps ids, for --ignore-column"].append(name)
            if values is None:
                yield _indicators(np.arange(len(codes)), codes, (len(codes), width))
            else:
                yield self._scaled(name, values[:, None])

    def _lists(self, table: Table, name: str, column: Column) -> Any:
        """Read equally long lists of numbers as vectors, and others as the features present."""
        items, lengths = (
            pc.list_flatten(column),
            pc.list_value_length(column).fill_null(0).to_numpy(),
        )
        owners, width = np.repeat(np.arange(len(column)), lengths), int(lengths.max())
        codes, distinct = _codes(items)
        present = _indicators(owners, codes, (len(column), distinct))
        is_even = np.isin(lengths, (0, width)).all()
        repeats = pa.types.is_integer(items.type) and present.nnz < len(items)
        if not pa.types.is_floating(items.type) and not (is_even and repeats):
            return present
        if not is_even:
            raise DataError(f"{table.path}: the vectors of '{name}' differ in length. Pad them.")
        vectors = np.full((len(column), width), np.nan)
        vectors[lengths > 0] = items.to_numpy(zero_copy_only=False).reshape(-1, width)
        return self._scaled(name, vectors)

    def _scaled(self, name: str, values: Floats) -> Floats:
        """Standardise dense numbers, and bring sparse ones within ±1, so that no unit prevails."""
        gaps = ~np.isfinite(values)
        values = np.where(gaps, 0, values)
        is_sparse = 2 * np.count_nonzero(values) <= (~gaps).sum() or np.isin(values, (0, 1)).all()
        if gaps.any():
            self.treated[f"gaps filled with {'0' if is_sparse else 'the mean'} in"].append(name)
        if is_sparse:
            return values / max(1, np.abs(values).max())
        self.treated["standardised"].append(name)
        known = np.ma.masked_array(values, gaps)
        return ((known - known.mean(0)) / known.std(0)).filled(0)


def _check_repeats(nodes: Nodes, name: str) -> None:
    column, ids = nodes.table.columns[name], nodes.ids
    firsts = column.take(pc.index_in(ids, ids))
    for row, pair in enumerate(zip(column.to_pylist(), firsts.to_pylist(), strict=True)):
        if str(pair[0]) != str(pair[1]):
            advice = f"is there again, with another {name}. Keep one row, or check --id-column."
            raise nodes.table.error(nodes.key, row, advice)


def _codes(column: Column) -> tuple[Ints, int]:
    """Number the distinct values in sorted order, with -1 for null."""
    levels = pc.unique(column).drop_null().sort()
    return pc.index_in(column, levels).fill_null(-1).to_numpy(), len(levels)


def _indicators(rows: Ints, codes: Ints, shape: tuple[int, int]) -> Any:
    known = codes >= 0
    return sparse.csc_array((np.ones(known.sum(), bool), (rows[known], codes[known])), shape)


def _placed(block: Any, rows: Ints, size: int) -> Any:
    block = sparse.csc_array(block, dtype=np.float32)
    return sparse.csc_array((block.data, rows[block.indices], block.indptr), (size, block.shape[1]))


def _is_id(table: Table, name: str, values: Floats, distinct: int) -> bool:
    if (values % 1).any():
        return False
    steps = np.diff(values)
    is_counter = np.ptp(values) == distinct - 1 or (steps > 0).all() or (steps < 0).all()
    is_named = table.has_header and bool(ID_NAME.fullmatch(name))
    return is_named or (distinct == len(values) and bool(is_counter))


def _gives_away(codes: Ints, width: int, labels: Ints) -> bool:
    """Whether a column all but equals the label, under other names, or marks exactly one class."""
    known, classes = labels >= 0, labels.max() + 1
    if not known.any() or width > 2 * classes + 1:
        return False
    pairs = (codes[known] + 1) * classes + labels[known]
    counts = np.bincount(pairs, minlength=(width + 1) * classes).reshape(-1, classes)
    counts = counts[counts.any(1)][:, counts.any(0)]
    errors, blind = counts.sum() - counts.max(1).sum(), counts.sum() - counts.sum(0).max()
    if not blind:
        return False
    if (
        len(counts) == 2
        and (np.isin(counts, counts.sum(1)) & (counts == counts.sum(0)) & (counts > 4)).any()
    ):
        return True
    is_grouped = len(counts) == counts.shape[1] or counts.sum() >= 5 * len(counts)
    return bool(is_grouped and errors <= (1 - COPY) * blind)
