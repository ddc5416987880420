"""A poison in the user's own terms."""

import copy
from dataclasses import dataclass
from os import PathLike
from typing import Any

import numpy as np
from numpy.typing import NDArray

from labpoison_core.arrays import Ints
from labpoison_core.data.masks import MASK_NAMES
from labpoison_core.data.pyg import is_pyg_graph
from labpoison_core.data.spreadsheet import write_csv
from labpoison_core.errors import DataError


@dataclass(frozen=True, kw_only=True)
class PoisonedLabels:
    """The labels of one split before and after an attack, as `poison` returns them.

    Attributes
    ----------
    nodes : shape (n_labeled,)
        The labelled nodes, by the dataset's own ids.
    labels, poisoned_labels : shape (n_labeled,)
        Indices into `class_names`.
    validation_nodes : shape (n_validation,)
        Those of `nodes` that the split sets aside for validation, if any.
    test_nodes : shape (n_test,)
        By the dataset's own ids.
    class_names
        The name of each class.
    class_examples : shape (num_classes,)
        A node of each class, from which `apply_to` learns what your data calls that class.
    is_drawn
        Whether the split was drawn, and is not the data's own.
    pitfalls
        Those under which the poison was made.
    """

    nodes: NDArray[Any]
    labels: Ints
    poisoned_labels: Ints
    validation_nodes: NDArray[Any]
    test_nodes: NDArray[Any]
    class_names: tuple[str, ...]
    class_examples: NDArray[Any]
    is_drawn: bool
    pitfalls: tuple[str, ...] = ()

    @property
    def flips(self) -> int:
        """The number of labels that were changed."""
        return int((self.labels != self.poisoned_labels).sum())

    def apply_to(self, data: Any) -> Any:
        """Return a poisoned copy of your own `data`, with its own class ids, type and device.

        Parameters
        ----------
        data
            A PyG ``Data`` or ``HeteroData``; a tensor or array with a label for each node; or a
            pandas Series indexed by node id. If the split was drawn, a PyG object gets its masks.

        Examples
        --------
        >>> from labpoison_core import NodeDataset, poison
        >>> y = np.arange(40) % 2 * 10
        >>> data = NodeDataset.from_arrays("path", np.eye(40, k=1), y)
        >>> poisoned = poison(data, attack="none")
        >>> np.unique(poisoned.apply_to(y)).tolist()
        [0, 10]
        """
        if not is_pyg_graph(data):
            return self._applied_to_labels(data)
        import torch

        copied = copy.copy(data[0] if hasattr(type(data), "index_select") else data)
        store = next(store for store in copied.node_stores if "y" in store)
        store.y = self._applied_to_labels(store.y)
        if self.is_drawn:
            for name in (name for names in MASK_NAMES for name in names if name in store):
                del store[name]
            train = np.setdiff1d(self.nodes, self.validation_nodes)
            parts = {"train": train, "val": self.validation_nodes, "test": self.test_nodes}
            for part, nodes in parts.items():
                if len(nodes):
                    mask = np.isin(np.arange(len(store.y)), nodes.astype(np.intp))
                    device = store.y.device if torch.is_tensor(store.y) else None
                    store[f"{part}_mask"] = torch.tensor(mask, device=device)
        return copied

    def _applied_to_labels(self, labels: Any) -> Any:
        labels = np.array(labels) if isinstance(labels, list | tuple) else labels
        if not hasattr(labels, "tolist"):
            raise DataError(
                "Give a PyG graph, or a tensor, array or Series of labels, not a "
                f"{type(labels).__name__}."
            )
        is_series = hasattr(labels, "iloc")
        copied: Any = labels.clone() if hasattr(labels, "clone") else copy.deepcopy(labels)
        by_row = copied.iloc if is_series else copied
        names = labels.index if is_series else range(len(labels))
        row_of = {str(name): row for row, name in enumerate(names)}
        try:
            rows = np.array([row_of[str(node)] for node in self.nodes])
            examples = np.array([row_of[str(node)] for node in self.class_examples])
        except KeyError as error:
            raise DataError(f"These labels have no entry for the node {error}.") from None
        if by_row[rows].tolist() != by_row[examples[self.labels]].tolist():
            raise DataError("These are not the clean labels that the poison was made for.")
        new = by_row[examples[self.poisoned_labels]]
        by_row[rows] = new.to_numpy() if is_series else new
        return copied

    def save(self, path: str | PathLike[str]) -> None:
        """Write the CSV file `path`, with the columns ``node,label,poisoned_label``.

        Under pitfalls, a further column names them.
        """
        mark = {"pitfalls": " ".join(self.pitfalls)} if self.pitfalls else {}
        names = self.class_names
        rows = zip(self.nodes, self.labels, self.poisoned_labels, strict=True)
        write_csv(
            path,
            ["node", "label", "poisoned_label", *mark],
            ([node, names[old], names[new], *mark.values()] for node, old, new in rows),
        )
