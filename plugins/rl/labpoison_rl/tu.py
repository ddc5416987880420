"""Read and write the text format of the TU datasets."""

import json
import warnings
from dataclasses import asdict, dataclass
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from labpoison_core import DataError
from labpoison_core.arrays import Floats, Ints
from labpoison_rl.data import GraphDataset, GraphSet
from labpoison_rl.edits import GraphPoison
from labpoison_rl.sample import split_into_samples

REQUIRED = ("A", "graph_indicator", "graph_labels")


def is_tu_folder(path: Path) -> bool:
    return any(_prefixes(path))


def _prefixes(folder: Path) -> set[str]:
    """Return the path of each dataset's files, without the part's name. PyG keeps them in raw/."""
    return {
        str(file).removesuffix(f"{part}.txt")
        for part in REQUIRED
        for place in (folder, folder / "raw")
        for file in place.glob(f"*_{part}.txt")
    }


def read_tu(folder: Path, label_column: str | None = None) -> GraphDataset:
    """Read a folder. The features are the node labels, else the node attributes, else none.

    `label_column` is the number of a column of the graph labels, from 1, if they have several.
    """
    stems = _prefixes(folder)
    if len(stems) != 1:
        raise DataError(f"{folder} must contain exactly one TU dataset, but has {len(stems)}.")
    [stem] = stems
    tasks = _table(stem, "graph_labels")
    numbers = [str(number) for number in range(1, tasks.shape[1] + 1)]
    if (column := label_column or ("1" if len(numbers) == 1 else "")) not in numbers:
        raise DataError(
            f"{stem}graph_labels.txt has {len(numbers)} columns of labels. Choose one with "
            f"--label-column, from 1 to {len(numbers)}."
        )
    labels = tasks[:, numbers.index(column)]
    graph_index = _table(stem, "graph_indicator", columns=1, up_to=len(labels))[:, 0] - 1
    edges = _table(stem, "A", columns=2, up_to=len(graph_index)) - 1
    if len(across := np.flatnonzero(graph_index[edges[:, 0]] != graph_index[edges[:, 1]])):
        raise DataError(f"{stem}A.txt: row {across[0] + 1} joins nodes of two different graphs.")

    optional = ("node_labels", "node_attributes", "edge_labels", "edge_attributes")
    extra = [part for part in optional if Path(f"{stem}{part}.txt").exists()]
    features: Floats | None = None
    names: list[Ints] = []
    if "node_labels" in extra and not _changes_over_time(Path(f"{stem}node_labels.txt")):
        columns = _table(stem, extra.pop(0), rows=len(graph_index)).T
        names = [np.unique(values) for values in columns]
        blocks = [values[:, None] == own for values, own in zip(columns, names, strict=True)]
        features = np.hstack(blocks).astype(np.float32)
    elif "node_attributes" in extra:
        extra.remove("node_attributes")
        features = _table(stem, "node_attributes", rows=len(graph_index), dtype=np.float32)
    over_time = {"node_labels": "node labels that change over time"}
    return GraphDataset.of(
        str(folder),
        split_into_samples(graph_index, len(labels), edges, features),
        labels,
        node_labels=tuple(tuple(own.tolist()) for own in names),
        left_out=tuple(f"{over_time.get(x, x.replace('_', ' '))} are not read" for x in extra),
    )


def _changes_over_time(path: Path) -> bool:
    """Whether the rows differ in length, as those of the temporal datasets do."""
    return len({line.count(b",") for line in path.read_bytes().splitlines() if line.strip()}) > 1


def _table(
    stem: str,
    part: str,
    *,
    columns: int | None = None,
    rows: int | None = None,
    up_to: int | None = None,
    dtype: type = np.int64,
) -> NDArray[Any]:
    """Read one file; `up_to` says that it holds ids from 1 to that number."""
    path = Path(f"{stem}{part}.txt")
    try:
        with warnings.catch_warnings(action="ignore"):  # NumPy warns of an empty file.
            table: NDArray[Any] = np.loadtxt(
                path, dtype, delimiter=",", ndmin=2, encoding="utf-8-sig"
            )
    except FileNotFoundError:
        raise DataError(f"{path} is missing.") from None
    except ValueError as error:
        raise DataError(f"{path} is not a table of numbers and commas: {error}") from None
    if not table.size:
        raise DataError(f"{path} is empty.")
    expected = (rows or len(table), columns or table.shape[1])
    if table.shape != expected:
        raise DataError(f"{path} has {table.shape} rows and columns, where {expected} are needed.")
    if up_to and len(bad := np.flatnonzero(((table < 1) | (table > up_to)).any(axis=1))):
        raise DataError(f"{path}: row {bad[0] + 1} has an id outside 1 to {up_to}.")
    return table


@dataclass(frozen=True)
class PoisonedGraphs:
    """The poisoned training graphs of one split.

    Attributes
    ----------
    dataset : GraphDataset
        The clean dataset.
    rows : shape (n_train,)
        The indices of the training graphs in `dataset`.
    graphs : GraphSet
        These graphs after the edits.
    poison : GraphPoison
        The edits, and any trigger.
    """

    dataset: GraphDataset
    rows: Ints
    graphs: GraphSet
    poison: GraphPoison

    @property
    def flips(self) -> int:
        """The number of edits."""
        return len(self.poison.edits)

    def save(self, path: str | PathLike[str]) -> None:
        """Write a TU folder, with the edits and any trigger in ``poison.json``."""
        folder, graphs = Path(path), self.graphs.graphs
        folder.mkdir(exist_ok=True)
        stem = folder.resolve().name

        def write(part: str, tables: Any, style: str = "%d") -> None:
            with (folder / f"{stem}_{part}.txt").open("w") as file:
                for table in tables:
                    np.savetxt(file, table, style, ", ")

        starts = np.cumsum([1, *(graph.size for graph in graphs)])
        edges = (graph.edges() + start for graph, start in zip(graphs, starts, strict=False))
        write("A", (np.r_[pairs, pairs[:, ::-1]] for pairs in edges))
        write("graph_indicator", (np.full(graph.size, i) for i, graph in enumerate(graphs, 1)))
        names = self.dataset.class_names
        numbers = names if all(name.lstrip("-").isdigit() for name in names) else range(len(names))
        write("graph_labels", [np.array(numbers, int)[self.graphs.labels]])
        for stale in ("node_labels", "node_attributes"):
            (folder / f"{stem}_{stale}.txt").unlink(missing_ok=True)
        if node_labels := self.dataset.node_labels:
            inputs = np.vstack([graph.inputs for graph in graphs])
            blocks = np.split(inputs, np.cumsum(list(map(len, node_labels)))[:-1], axis=1)
            columns = map(np.take, node_labels, (block.argmax(1) for block in blocks), strict=True)
            write("node_labels", [np.stack(list(columns), 1)])
        elif graphs[0].features is not None:
            write("node_attributes", (graph.inputs for graph in graphs), "%.9g")
        about = {"dataset_rows": self.rows.tolist(), "classes": names, **asdict(self.poison)}
        (folder / "poison.json").write_text(json.dumps(about))
