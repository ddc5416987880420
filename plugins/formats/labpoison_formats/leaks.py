"""Notice a column that would hand the labels to the model."""

import re

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from labpoison_core.arrays import Ints
from labpoison_formats.cells import numbers, without
from labpoison_formats.identity import Nodes
from labpoison_formats.names import ANNOTATORS, GAPS
from labpoison_formats.record import Record
from labpoison_formats.table import Column, Table

CHANCE = 1e-3  # Below this, a column's gaps do not fall on the unlabelled nodes by chance.
COPY = 0.9  # The share of a blind guess's errors that a copy of the label removes.
MIN_FILLED = 20  # Labelled rows from which a column with gaps is judged on its filled cells.


def copies_label(codes: Ints, labels: Ints) -> bool:
    """Whether a column all but equals the label under other names, or marks exactly one class.

    `codes` numbers its values, with -1 for a gap. Which cells are gaps can be a copy too.
    """
    codes, labels = codes[labels >= 0], labels[labels >= 0]
    filled = codes >= 0
    if _predicts(codes + 1, labels):
        return True
    return not filled.all() and bool(
        _predicts(filled.astype(int), labels)
        or (filled.sum() >= MIN_FILLED and _predicts(codes[filled], labels[filled]))
    )


def _predicts(codes: Ints, labels: Ints) -> bool:
    if not len(labels):
        return False
    classes, values = labels.max() + 1, np.bincount(codes) > 0
    if values.sum() > 2 * classes + 1:
        return False
    pairs = (values.cumsum() - 1)[codes] * classes + labels
    counts = np.bincount(pairs, minlength=values.sum() * classes).reshape(-1, classes)
    counts = counts[:, counts.any(0)]
    errors, blind = counts.sum() - counts.max(1).sum(), counts.sum() - counts.sum(0).max()
    is_one_class = (counts == counts.sum(1, keepdims=True)) & (counts == counts.sum(0))
    if blind and len(counts) == 2 and (is_one_class & (counts > 4)).any():
        return True
    is_grouped = len(counts) == counts.shape[1] or counts.sum() >= 5 * len(counts)
    return bool(blind > 4 and is_grouped and errors <= (1 - COPY) * blind)


def leave_out_label_details(tables: list[Nodes], ids: Column, labels: Ints, record: Record) -> None:
    """Leave out a column that is filled only where there is a label, such as who gave it.

    If unlabelled nodes have no features at all, that says nothing, and only its name can tell.
    """
    if not (unlabeled := int((labels < 0).sum())):
        return
    details, is_any_complete = [], False
    for nodes in tables:
        has_label = labels[pc.index_in(nodes.ids, ids).to_numpy()] >= 0
        for name in [*nodes.table.free, *nodes.table.with_role("feature")]:
            column = nodes.table.columns[name]
            is_text = pa.types.is_string(column.type) or pa.types.is_large_string(column.type)
            filled = np.asarray(
                (without(column, [*GAPS, "na", ""]) if is_text else column).is_valid()
            )
            if (filled & ~has_label).any():
                is_any_complete = True
            elif (1 - min(filled.sum() / (labels >= 0).sum(), 0.9)) ** unlabeled < CHANCE:
                details.append((nodes.table, name))
    for table, name in details:
        is_alone = len(details) == 1 and name in table.scalars and _is_category(table, name)
        if name not in table.roles and (is_any_complete or is_alone or re.search(ANNOTATORS, name)):
            record.warn(
                "left out, as filled only on labelled nodes (give --annotator-column if it says "
                "who gave the label, or --feature-column to keep it)",
                table.titles[table.assign(name, "ignored")],
            )


def _is_category(table: Table, name: str) -> bool:
    return numbers(table, name) is None and 2 * table.distinct(name) <= len(table)
