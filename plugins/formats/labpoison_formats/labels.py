"""The labels in a table of nodes."""

import re
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pyarrow.compute as pc
from numpy.typing import NDArray

from labpoison_core import DataError
from labpoison_core.arrays import Ints
from labpoison_formats.cells import GAPS, numbers, without
from labpoison_formats.identity import Nodes
from labpoison_formats.tables import ID_NAME, NUMBER, ROW_NUMBERS, Table

_NAMES = (
    "label",
    "labels",
    "class",
    "target",
    "y",
    "category",
    "class_label",
    "class_name",
    "class_id",
    "label_id",
)
_VAGUE = ("na", "none", "unknown", "unlabeled", "unlabelled", "-")  # No label, or a class?
MANY = 20  # With more classes than this, and than half the labels, they are no classes.


@dataclass(frozen=True)
class Labels:
    """Each row's index into `names`, or -1."""

    column: str
    codes: Ints
    names: list[str]
    notes: list[str]


def read_labels(nodes: Nodes, label_column: str | None, taken: set[str]) -> Labels:
    table = nodes.table
    name = table.named(label_column) if label_column else _label_column(table, taken | {nodes.key})
    text = without(table.text(name), GAPS).fill_null("").to_numpy(zero_copy_only=False).astype(str)
    notes = [f"ids from column {nodes.key}, labels from {name}"]
    words = set(np.unique(text).tolist()) - {""}
    vague = sorted(word for word in words if word.lower() in _VAGUE)
    values: NDArray[Any] | None = None
    if all(re.match(NUMBER, word) for word in words.difference(vague)):
        values = numbers(replace(table, columns={name: without(table.text(name), [*_VAGUE])}), name)
    if values is None:
        values, known = text, text != ""
        notes += [f"'{word}' is taken for a class, where no label would be empty" for word in vague]
    else:
        known = ~np.isnan(values)
        if (broken := known & (values % 1 != 0)).any():
            advice = "is not a whole number, so this is a continuous target. Bin it into classes."
            raise table.error(name, int(broken.argmax()), advice)
        levels = np.unique(values[known])
        if set(levels) == {-1, 0, 1}:
            advice = "could be a class or no label. Leave such cells empty, or name the classes."
            raise table.error(name, int((values == -1).argmax()), advice)
        if (levels < 0).sum() == 1 and set(levels) != {-1, 1}:
            known &= values >= 0
            notes.append(f"the label {levels[0]:.0f} is treated as missing")
    names, codes = np.unique(values[known], return_inverse=True)
    if len(names) < 2 or len(names) > max(MANY, len(codes) // 2):
        raise DataError(
            f"{table.path}: column '{name}' has {len(names)} distinct values in {len(codes)} labels"
            + (". At least 2 classes are needed" if len(names) < 2 else ": too many to be classes")
            + f". Bin or add labels, or check --label-column and --id-column ({nodes.key})."
        )
    classes = np.full(len(table), -1)
    classes[known] = codes
    spelled = [str(x) if isinstance(x, str) else str(int(x)) for x in names]
    firsts: dict[str, str] = {}
    for code, word in enumerate(spelled):
        if len(word) > 1 and (first := firsts.setdefault(word.casefold(), word)) != word:
            advice = f"differs from '{first}' only in case. Spell a class one way, or rename one."
            raise table.error(name, int((classes == code).argmax()), advice)
    _check_conflicts(nodes, name, classes, spelled)
    return Labels(name, classes, spelled, notes)


def _label_column(table: Table, taken: set[str]) -> str:
    free = [
        name
        for name in table.columns
        if name not in {*taken, *ROW_NUMBERS} and not table.holds_lists(name)
    ]
    if not table.has_header and free:
        return free[-1]
    groupings = [name for name in free if table.distinct(name) <= max(MANY, len(table) // 2)]
    called = [name for name in groupings if name in _NAMES] or [n for n in free if n in _NAMES]
    if len(called) > 1 and "label" in called:
        called = ["label"]
    candidates = called or [n for n in free if n in groupings or not ID_NAME.fullmatch(n)] or free
    if len(candidates) == 1:
        return candidates[0]
    raise DataError(
        f"{table.path}: which column holds the labels? Choose with --label-column"
        + (f", from: {', '.join(candidates[:MANY])}." if candidates else "; there is none yet.")
    )


def _check_conflicts(nodes: Nodes, name: str, classes: Ints, spelled: list[str]) -> None:
    rows = np.flatnonzero(classes >= 0)
    ids = nodes.ids.take(rows)
    first = rows[pc.index_in(ids, ids).to_numpy()]
    if (clash := classes[rows] != classes[first]).any():
        row, earlier = int(rows[clash][0]), int(first[clash][0])
        advice = (
            f"conflicts with '{spelled[classes[earlier]]}' in data row {earlier + 1}, for the node "
            f"'{nodes.ids[row]}'. Keep one."
        )
        raise nodes.table.error(name, row, advice)
