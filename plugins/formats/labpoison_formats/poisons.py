"""Read label poisons from CSV files."""

import re
from dataclasses import replace
from pathlib import Path

import numpy as np

from labpoison_core import AttackerView, DataError, Flips, Imported, NodeDataset, Protocol
from labpoison_core.arrays import Ints
from labpoison_core.data import TEST, TRAIN, as_text
from labpoison_core.hashing import digest
from labpoison_core.node import draw_split
from labpoison_core.study import Replay
from labpoison_formats.cells import look_up
from labpoison_formats.files import read_table
from labpoison_formats.headers import with_header
from labpoison_formats.record import Record

MIN_SPLITS_SEARCHED = 20  # Search at least this many splits for a file's nodes.


class LabelReplay(Replay):
    """Apply the flips stored in a file.

    Attributes
    ----------
    poisons : dict
        The flipped nodes and their new labels, keyed by a hash of each split's labelled nodes.
    """

    poisons: dict[str, tuple[list[int], list[int]]]

    def propose(self, view: AttackerView, flips: int, rng: np.random.Generator) -> Flips:
        nodes, labels = self.poisons[digest(view.train_nodes.tolist())]
        return Flips(np.array(nodes, int), np.array(labels, int))


def read_poison(path: Path, dataset: NodeDataset, protocol: Protocol) -> Imported:
    """Read a file, or a folder with a file for each split."""
    files = sorted(path.glob("[!.]*.csv"), key=lambda file: (len(file.name), file.name))
    if not (files := files if path.is_dir() else [path]):
        raise DataError(f"{path} contains no .csv file.")
    read = [_read(file, dataset, protocol) for file in files]
    sets = [nodes.tolist() for nodes, _ in read]
    for file, nodes in zip(files, sets, strict=True):
        if (first := files[sets.index(nodes)]) != file:
            raise DataError(
                f"{first} and {file} are for the same split. Give each as its own --poison."
            )

    drawn = [
        draw_split(dataset, protocol.sampling(i))
        for i in range(max(protocol.splits, MIN_SPLITS_SEARCHED))
    ]
    known = [split.labeled.tolist() for split in drawn]
    if all(nodes in known for nodes in sets):
        splits = [known.index(nodes) for nodes in sets]
        sets = [drawn[split].poisonable.tolist() for split in splits]
    elif protocol.labeled or {"p1", "p4", "p6"} & set(protocol.pitfalls):
        raise DataError(
            f"The nodes of {path} do not match any split. Give the --seed that made the file, "
            "or remove --labeled and --pitfall to use its nodes as the labelled set."
        )
    else:
        splits, dataset = list(range(len(sets))), _with_labeled_sets(dataset, sets)
    poisons = {
        digest(nodes): (flips.nodes.tolist(), flips.labels.tolist())
        for nodes, (_, flips) in zip(sets, read, strict=True)
    }
    return Imported(
        dataset=dataset,
        splits=tuple(splits),
        attack=LabelReplay(path=str(path), poisons=poisons),
        flips=max(len(flips) for _, flips in read),
    )


def _with_labeled_sets(dataset: NodeDataset, sets: list[list[int]]) -> NodeDataset:
    roles = np.full((len(sets), dataset.size), TEST)
    for split, nodes in enumerate(sets):
        roles[split, nodes] = TRAIN
    return replace(dataset, roles=roles, name=f"{dataset.name} (splits {digest(sets)[:6]})")


def _read(file: Path, dataset: NodeDataset, protocol: Protocol) -> tuple[Ints, Flips]:
    """Return the file's nodes, sorted, and its flips."""
    rows, classes = dataset.rows_by_id(), _class_indices(dataset)
    table = with_header(read_table(file, "ids", Record()), "ids", rows.__contains__)
    names = ["node", "label", "poisoned_label"] if table.is_named else ["1", "2", "3"]
    if not set(names) <= set(table.columns):
        raise DataError(
            f"{file} needs the columns node, label and poisoned_label, and has: "
            f"{', '.join(table.columns)}."
        )
    nodes = look_up(table, names[0], rows, f"node of {dataset.name}")
    old, new = (look_up(table, name, classes, f"class of {dataset.name}") for name in names[1:])
    if len(repeated := nodes[np.bincount(nodes)[nodes] > 1]):
        node = dataset.node_ids[repeated[0]]
        raise DataError(f"{file}: node {node} is listed twice. Keep one row.")
    if len(mismatched := nodes[old != dataset.labels[nodes]]):
        raise DataError(
            f"{file}: node {dataset.node_ids[mismatched[0]]} has another label in {dataset.name}. "
            "Check that the file was made for this dataset."
        )
    pitfalls = (table.text("pitfalls")[0].as_py() or "") if "pitfalls" in table.columns else ""
    if not set(pitfalls.split()) <= set(protocol.pitfalls):
        raise DataError(f"{file} was made under pitfalls. Add --pitfall {pitfalls}.")
    return np.sort(nodes), Flips(nodes[old != new], new[old != new])


def _class_indices(dataset: NodeDataset) -> dict[str, int]:
    """A class 007 may be written as 7, as spreadsheets and the first poison files have it."""
    exact = {name.strip(): index for index, name in enumerate(dataset.class_names)}
    whole = {name: str(int(name)) for name in exact if re.fullmatch(r"[+-]?\d+", name)}
    is_clear = len(set(whole.values())) == len(whole)
    numbers = {number: exact[name] for name, number in whole.items() if is_clear}
    return exact | numbers | {str(as_text(name)): index for name, index in exact.items()} | exact
