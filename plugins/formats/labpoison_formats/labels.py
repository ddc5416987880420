"""The labels in a table of nodes."""

import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow.compute as pc

from labpoison_core import DataError
from labpoison_core.arrays import Ints
from labpoison_formats.cells import is_mostly
from labpoison_formats.identity import Nodes
from labpoison_formats.names import GAPS, ID, LABELS
from labpoison_formats.record import Record
from labpoison_formats.table import NUMBER, Table

_VAGUE = ("na", "none", "unknown", "unlabeled", "unlabelled", "-")  # No label, or a class?
MANY = 20  # With more classes than this, and than half the labels, they are no classes.


@dataclass(frozen=True)
class Labels:
    """Each row's index into `names`, or -1."""

    codes: Ints
    names: list[str]


def read_labels(nodes: Nodes, missing: Sequence[str], record: Record) -> Labels:
    """Read the classes by their names as written. `missing` replaces the words for no label."""
    table = nodes.table
    name = table.assign((table.with_role("label") or [_label_column(table)])[0], "label")
    cells = table.text(name).fill_null("")
    words = pc.unique(cells)
    rows = pc.index_in(cells, words).to_numpy()
    spelled = list(map(_spelled, words.to_pylist()))

    def error(word: str, problem: str) -> DataError:
        return table.error(name, int((rows == spelled.index(word)).argmax()), problem)

    classes = set(spelled) - {"", *map(_spelled, missing)}
    if not missing:
        classes = {word for word in classes if word.lower() not in GAPS and word != "NA"}
    values = {x: float(x.replace(",", ".")) for x in classes if re.match(NUMBER, x)}
    if is_numeric := all(x in values or (x.lower() in _VAGUE and not missing) for x in classes):
        if broken := [word for word in spelled if values.get(word, 0) % 1]:
            advice = "is not a whole number, so this is a continuous target. Bin it into classes"
            raise error(broken[0], f"{advice}, or choose with --label-column.")
        classes, levels = set(values), set(values.values())
        negative = [word for word in values if values[word] < 0 and not missing]
        if negative and levels == {-1, 0, 1}:
            advice = "Give --missing-label -1, or --missing-label '' to keep it as a class."
            raise error(negative[0], f"could be a class or no label. {advice}")
        classes -= set(negative if len(negative) == 1 and levels != {-1, 1} else ())
    for word in sorted(set(spelled) - classes - {"", *missing}):
        remark = record.warn if word == "NA" and not is_numeric else record.note
        remark("read as no label (--missing-label changes that)", f"'{word}'")
    names = sorted(classes, key=lambda word: (values[word] if is_numeric else 0, word))
    index = {word: code for code, word in enumerate(names)}
    labels = Labels(np.array([index.get(word, -1) for word in spelled])[rows], names)
    _check_count(table, name, labels)
    firsts: dict[str, str] = {}
    for word in names:
        loose = unicodedata.normalize("NFKC", word).casefold().strip(".\0")
        if len(word) > 1 and (first := firsts.setdefault(loose, word)) != word:
            advice = "only in case or in the form of its characters. Spell a class one way."
            raise error(word, f"differs from '{first}' {advice}")
        if word.lower() in _VAGUE and not missing:
            record.warn(f"'{word}' is read as a class; for no label, give --missing-label {word}")
    _check_conflicts(nodes, name, labels)
    return labels


def _spelled(word: str) -> str:
    """Write 1.0 as 1, since a column of whole numbers with gaps is exported as floats."""
    is_float = re.fullmatch(r"-?\d+[.,]0*|-?\d\.\d+e\+\d\d", word)
    value = float(word.replace(",", ".")) if is_float else 0.5
    return str(int(value)) if value.is_integer() else word


def _label_column(table: Table) -> str:
    """Take the conventional name, the last column without a header, or the only one possible."""
    free = table.scalars
    if not table.is_named and free:
        return free[-1]
    groupings = [name for name in free if table.distinct(name) <= max(MANY, len(table) // 2)]
    varied = [name for name in groupings if table.distinct(name) > 1]
    called = [name for name in varied if name in LABELS] or [n for n in free if n in LABELS]
    unique = (name for name in free if name not in groupings and not ID.fullmatch(name))
    others = varied + [name for name in unique if not is_mostly(table.text(name), r"^\[")]
    candidates = ["label"] if "label" in called else called or others or free
    if len(candidates) != 1 or (not called and table.first_of(LABELS)):  # Labels in lists.
        raise table.question("which column holds the labels?", "--label-column")
    return candidates[0]


def _check_count(table: Table, name: str, labels: Labels) -> None:
    classes, known = len(labels.names), int((labels.codes >= 0).sum())
    if classes < 2 or classes > max(MANY, known // 2):
        problem = ". At least 2 classes are needed" if classes < 2 else ": too many to be classes"
        raise table.question(
            f"column '{name}' has {classes} distinct values in {known} labels{problem}.",
            "--label-column and --id-column",
        )


def _check_conflicts(nodes: Nodes, name: str, labels: Labels) -> None:
    rows = np.flatnonzero(labels.codes >= 0)
    ids = nodes.ids.take(rows)
    first = rows[pc.index_in(ids, ids).to_numpy()]
    if (clash := labels.codes[rows] != labels.codes[first]).any():
        row, earlier = int(rows[clash][0]), int(first[clash][0])
        advice = (
            f"conflicts with '{labels.names[labels.codes[earlier]]}' in data row {earlier + 1}, "
            f"for the id '{nodes.ids[row]}'. Keep one."
        )
        raise nodes.table.error(name, row, advice)
