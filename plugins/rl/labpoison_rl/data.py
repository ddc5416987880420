"""Labelled graphs."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from labpoison_core import DataError
from labpoison_core.arrays import Arrays, Ints
from labpoison_core.data import ColumnRole, Dataset
from labpoison_core.hashing import digest
from labpoison_rl.sample import Sample


@dataclass(frozen=True, eq=False)
class GraphSet:
    """A sequence of labelled graphs.

    Attributes
    ----------
    graphs : tuple of Sample
        The graphs.
    labels : shape (n_graphs,)
        The class index of each graph.
    num_classes : int
        Labels are class indices below this.

    Examples
    --------
    >>> graphs = GraphSet((Sample(2), Sample(3)), np.array([0, 1]), 2)
    >>> graphs.take(np.array([1])).labels.tolist()
    [1]
    """

    graphs: tuple[Sample, ...]
    labels: Ints
    num_classes: int

    def __len__(self) -> int:
        return len(self.graphs)

    def take(self, rows: Ints) -> GraphSet:
        """Return the graphs with the indices `rows`, in that order."""
        return GraphSet(
            tuple(self.graphs[row] for row in rows), self.labels[rows], self.num_classes
        )


@dataclass(frozen=True, eq=False, kw_only=True)
class GraphDataset(Dataset):
    """A graph classification dataset.

    Attributes
    ----------
    name : str
        The name shown in results.
    items : GraphSet
        All the graphs and their labels.
    class_names : tuple of str
        The name of each class index.
    node_labels : tuple of tuple of int
        If the features are one-hot node labels, the values of each kind of label, in order.
    sizes : tuple of int, or None
        The numbers of training and reward graphs in a split. By default 50% and 20%.
    notes, left_out, columns
        As for every `Dataset`.
    """

    task: ClassVar[str] = "graph"
    name: str
    items: GraphSet
    class_names: tuple[str, ...]
    node_labels: tuple[tuple[int, ...], ...] = ()
    sizes: tuple[int, int] | None = None
    notes: tuple[str, ...] = ()
    left_out: tuple[str, ...] = ()
    columns: tuple[ColumnRole, ...] = ()

    @classmethod
    def of(cls, name: str, graphs: Sequence[Sample], labels: Any, **more: Any) -> GraphDataset:
        """Validate the graphs, and convert their labels to class indices."""
        names, classes = np.unique(labels, return_inverse=True)
        if names.dtype.kind == "f" and (names % 1 != 0).any():
            raise DataError(
                f"{name}: the graph labels are not whole numbers. Bin them into classes."
            )
        if len(names) < 2:
            raise DataError(f"{name}: the labels have {len(names)} class; at least 2 are needed.")
        widths = [None if g.features is None else g.features.shape[1:] for g in graphs]
        for index, graph in enumerate(graphs):
            if not graph.size:
                raise DataError(f"{name}: graph {index} (from 0) has no nodes. Remove it.")
            if widths[index] != widths[0] or not np.isfinite(graph.inputs).all():
                raise DataError(
                    f"{name}: graph {index} (from 0) has NaN or infinite features, "
                    "or a different number of features than graph 0."
                )
        items = GraphSet(tuple(graphs), classes, len(names))
        return cls(name=name, items=items, class_names=tuple(map(str, names)), **more)

    @property
    def size(self) -> int:
        return len(self.items)

    @property
    def class_counts(self) -> dict[str, int]:
        counts = np.bincount(self.items.labels, minlength=self.num_classes)
        return dict(zip(self.class_names, counts.tolist(), strict=True))

    @cached_property
    def fingerprint(self) -> str:
        graphs = [[g.size, g.toggled, g.clique, g.features] for g in self.items.graphs]
        return digest([graphs, self.items.labels, self.sizes])

    def shared_arrays(self) -> list[NDArray[Any]]:
        parts = (x for g in self.items.graphs for x in (g.toggled, g.features, g.degree))
        return [array for array in parts if array is not None]

    def stored_arrays(self) -> Arrays:
        return {"labels": self.items.labels, "class_names": np.array(self.class_names)}

    def describe(self) -> str:
        sizes, features = [g.size for g in self.items.graphs], self.items.graphs[0].features
        inputs = "the degree as feature" if features is None else f"{features.shape[1]} features"
        facts = f"{self.size} graphs of {min(sizes)} to {max(sizes)} nodes, {inputs}"
        return "; ".join([f"{self.name}: {facts}, {self.describe_classes()}", *self.notes])
