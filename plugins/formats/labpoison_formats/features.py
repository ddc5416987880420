"""Features from the columns of tables of nodes."""

import shlex
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy import sparse

from labpoison_core import DataError
from labpoison_core.arrays import Floats, Ints
from labpoison_formats.cells import codes_of, days, holds_dates, numbers, without
from labpoison_formats.identity import Nodes
from labpoison_formats.leaks import copies_label
from labpoison_formats.lists import are_vectors, lists_in, look_like_indices
from labpoison_formats.names import GAPS, ID
from labpoison_formats.record import Record
from labpoison_formats.table import Column, Table

WIDE = 50  # A table with more features keeps its columns of zeros, and so its numbering.
KEEP = " (--feature-column keeps one)"


class Features:
    """Collects a block of features from each column that has no other role."""

    def __init__(self, ids: Column, labels: Ints, record: Record) -> None:
        self.ids, self.labels, self.record = ids, labels, record
        self.blocks: list[Any] = []

    @property
    def matrix(self) -> Any:
        return sparse.hstack(self.blocks, format="csc") if self.blocks else None

    def add(self, nodes: Nodes) -> None:
        table, free = nodes.table, set(nodes.table.free)
        names = [n for n in table.columns if n in free or table.roles.get(n) == "feature"]
        rows = pc.index_in(nodes.ids, self.ids).to_numpy()
        _, first = np.unique(rows, return_index=True)
        token = next((name for name in ("feature", "feature_id") if name in names), None)
        if token and len(names) <= 2 and len(first) < len(rows):
            self._add_long(table, rows, token, next((n for n in names if n != token), None))
            return
        copies = []
        for name in names:
            if len(first) < len(rows):
                _check_repeats(nodes, name)
            is_declared = name in table.roles
            block, codes = self._encode(table, name, first, is_declared)
            if (
                codes is not None
                and not is_declared
                and copies_label(codes, self.labels[rows[first]])
            ):
                copies.append(table.titles[name])
            elif block is not None:
                self.blocks.append(_placed(block, rows[first], len(self.ids)))
                self.record.note("features from", table.titles[table.assign(name, "feature")])
        if copies:
            raise _leak(table, copies)
        if table.with_role("feature") and (absent := len(self.ids) - len(first)):
            self.record.warn(f"{absent} nodes get zeros, having no row in", str(table.path))

    def _add_long(self, table: Table, rows: Ints, token: str, value: str | None) -> None:
        """Read a row for each node and feature."""
        values = numbers(table, table.assign(value, "feature")) if value else np.ones(len(rows))
        if values is None:
            raise DataError(f"{table.path}: column '{value}' must hold the features' values.")
        columns, width = codes_of(table.text(table.assign(token, "feature")).fill_null(""))
        entries = np.nan_to_num(values), (rows, columns)
        self.blocks.append(sparse.csc_array(entries, (len(self.ids), width)))
        self.record.note("features from", token)

    def _encode(self, table: Table, name: str, first: Ints, keep: bool) -> tuple[Any, Ints | None]:
        """Return a block for the rows `first`, or None; and the numbers of the column's values."""
        title, kind = table.titles[name], table.columns[name].type
        is_list = hasattr(kind, "value_field")
        if not keep and not is_list and (pa.types.is_nested(kind) or pa.types.is_binary(kind)):
            return self._leave_out("left out, as neither text, numbers nor lists", title)
        values = None if is_list else numbers(table, name)
        if values is None and (lists := lists_in(table, name)):
            return self._lists(table, name, *lists, first, keep), None
        if is_date := values is None and holds_dates(table, name):
            try:
                values = days(table, name)
            except DataError:
                if keep:
                    raise
                return self._leave_out("left out, as dates not written like 2024-01-31", title)
            self.record.note("dates read as numbers in", title)
        if values is None:
            codes, width = codes_of(pc.utf8_lower(without(table.text(name), GAPS)).take(first))
        else:
            codes, width = codes_of(pa.array(values := values[first], from_pandas=True))
        is_zeros = len(table.columns) > WIDE and values is not None and not values.any()
        if not keep and not is_zeros and (codes == codes[0]).all():
            return self._leave_out(f"left out as constant or empty{KEEP}", title)
        is_unique = 2 * width > len(first) and not is_date
        if not keep and is_unique and (values is None or _is_id(table, name, values, width)):
            return self._leave_out(f"left out as ids or free text{KEEP}", title)
        if values is None:
            return _indicators(np.arange(len(codes)), codes, (len(codes), width)), codes
        if not keep and is_unique and width == len(first) > 50 and not (values % 1).any():
            self.record.note("perhaps ids, for --ignore-column", title)
        return self._scaled(title, values[:, None]), codes

    def _leave_out(self, why: str, title: str) -> tuple[None, None]:
        self.record.warn(why, title)
        return None, None

    def _lists(
        self, table: Table, name: str, items: Column, lengths: Ints, first: Ints, keep: bool
    ) -> Any:
        title, width = table.titles[name], int(lengths.max())
        if not width:
            return self._leave_out(f"left out as constant or empty{KEEP}", title)[0]
        if (is_vector := are_vectors(items, lengths)) is None:
            is_vector = not look_like_indices(items, width)
            self.record.warn(
                f"read as {'vectors' if is_vector else 'the features present'}, though lists of "
                "whole numbers can be either (write 1.0 in a vector, and f1 for a feature's id)",
                title,
            )
        if not is_vector:
            codes, distinct = codes_of(items)
            owners = np.repeat(np.arange(len(lengths)), lengths)
            return _indicators(owners, codes, (len(lengths), distinct))[first]
        usual = int(np.bincount(lengths)[1:].argmax()) + 1
        if (odd := ~np.isin(lengths, (0, usual))).any():
            advice = f"has {lengths[odd][0]} numbers, where most have {usual}. Pad the vectors."
            raise table.error(name, int(odd.argmax()), advice)
        kind = pa.float32() if items.type in (pa.float16(), pa.float32()) else pa.float64()
        flat = items.cast(kind, safe=False).to_numpy(zero_copy_only=False)
        vectors = np.full((len(lengths), width), np.nan, flat.dtype)
        vectors[lengths > 0] = flat.reshape(-1, width)
        if not keep and (vectors == vectors[0]).all():
            return self._leave_out(f"left out as constant or empty{KEEP}", title)[0]
        return self._scaled(title, vectors[first])

    def _scaled(self, title: str, values: Floats) -> Floats:
        """Standardise dense numbers, and bring sparse ones within ±1, so that no unit prevails."""
        known = np.isfinite(values)
        values = np.where(known, values, 0)
        is_flag = ((values == 0) | (values == values.max())).all()
        is_sparse = is_flag or 2 * np.count_nonzero(values) <= known.sum()
        if not known.all():
            self.record.note(f"gaps filled with {'0' if is_sparse else 'the mean'} in", title)
        if is_sparse:
            return values / max(1, np.abs(values).max())
        self.record.note("standardised", title)
        counts = np.maximum(known.sum(0), 1)
        values -= values.sum(0, dtype=float) / counts
        values *= known
        spread = np.sqrt(np.einsum("ij,ij->j", values, values, dtype=float) / counts)
        values /= np.where(spread > 0, spread, 1)
        return values


def _leak(table: Table, titles: list[str]) -> DataError:
    def flags(option: str) -> str:
        return " ".join(f"--{option}-column {shlex.quote(title)}" for title in titles[:10])

    return DataError(
        f"{table.path}: {', '.join(titles[:10])} all but copies the label, so a model would be "
        f"given the answers. Leave it out with {flags('ignore')}, or keep it with "
        f"{flags('feature')}."
    )


def _check_repeats(nodes: Nodes, name: str) -> None:
    column, ids = nodes.table.columns[name], nodes.ids
    firsts = column.take(pc.index_in(ids, ids))
    for row, pair in enumerate(zip(column.to_pylist(), firsts.to_pylist(), strict=True)):
        if str(pair[0]) != str(pair[1]):
            advice = f"is there again, with another {name}. Keep one row, or check --id-column."
            raise nodes.error(row, advice)


def _indicators(rows: Ints, codes: Ints, shape: tuple[int, int]) -> Any:
    known = codes >= 0
    return sparse.csr_array((np.ones(known.sum(), bool), (rows[known], codes[known])), shape)


def _placed(block: Any, rows: Ints, size: int) -> Any:
    block = sparse.csc_array(block, dtype=np.float32)
    return sparse.csc_array((block.data, rows[block.indices], block.indptr), (size, block.shape[1]))


def _is_id(table: Table, name: str, values: Floats, distinct: int) -> bool:
    if (values % 1).any():
        return False
    steps = np.diff(values)
    is_counter = np.ptp(values) == distinct - 1 or (steps > 0).all() or (steps < 0).all()
    is_named = table.is_named and bool(ID.fullmatch(name))
    return is_named or (distinct == len(values) and bool(is_counter))
