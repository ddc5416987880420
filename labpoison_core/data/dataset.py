"""What every dataset, and every source of one, provides."""

from __future__ import annotations

import logging
from abc import ABC, abstractmethod
from collections.abc import Iterable
from dataclasses import replace
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple, Self

from labpoison_core.methods.method import Method

if TYPE_CHECKING:
    from numpy.typing import NDArray

    from labpoison_core.arrays import Arrays


log = logging.getLogger("labpoison")

CLASSES_SHOWN = 20


class ColumnRole(NamedTuple):
    """How one column of a user's table was read.

    Attributes
    ----------
    table
        What the table holds: ``"edges"``, ``"labels"`` or ``"features"``.
    file, name
        The table's path, and the column's name as it is written there.
    role
        ``id``, ``label``, ``feature``, ``source``, ``target``, ``weight``, ``split``,
        ``annotator``, ``time``, ``graph`` or ``ignored``.
    """

    table: str
    file: str
    name: str
    role: str


class Dataset(ABC):
    """Labelled data for one kind of task.

    Attributes
    ----------
    task : str
        ``"node"`` or ``"graph"``: what is classified.
    name : str
        What rows of results call it.
    class_names : tuple of str
        The name of each class index.
    notes : tuple of str
        What was changed on reading.
    left_out : tuple of str
        What the data holds and was not read. Each entry was logged as a warning.
    columns : tuple of ColumnRole
        The role of each column, if it was read from tables.
    """

    task: ClassVar[str]
    name: str
    class_names: tuple[str, ...]
    notes: tuple[str, ...] = ()
    left_out: tuple[str, ...] = ()
    columns: tuple[ColumnRole, ...] = ()

    @property
    def num_classes(self) -> int:
        """The number of classes."""
        return len(self.class_names)

    @property
    def num_features(self) -> int:
        """The number of features per node; 0 for graph classification."""
        return 0

    @property
    def class_counts(self) -> dict[str, int]:
        """The number of labels of each class, by its name; empty if that is not known."""
        return {}

    @property
    def own_splits(self) -> int:
        """The number of splits that come with the data and can be scored."""
        return 0

    @property
    @abstractmethod
    def size(self) -> int:
        """The number of nodes or graphs to classify."""

    @property
    @abstractmethod
    def fingerprint(self) -> str:
        """A hash of everything in it that results depend on."""

    @abstractmethod
    def describe(self) -> str:
        """Return one line on what was read and what was changed."""

    def describe_classes(self) -> str:
        """Return the classes and their sizes, as `describe` shows them."""
        shown = [f"{name}: {count}" for name, count in self.class_counts.items()]
        if len(shown) > CLASSES_SHOWN:
            shown[CLASSES_SHOWN:] = ["..."]
        return f"{self.num_classes} classes ({', '.join(shown)})"

    def annotated(self, *notes: str) -> Self:
        """Return a copy with further `notes`."""
        return replace(self, notes=(*self.notes, *notes))  # type: ignore[type-var]

    def omitting(self, *parts: str) -> Self:
        """Warn that some `parts` of the data are not read, and return a copy that lists them."""
        for part in parts:
            log.warning("%s: %s.", self.name, part)
        return replace(self, left_out=(*self.left_out, *parts))  # type: ignore[type-var]

    def for_predicted_labels(self) -> Self:
        """Return the data for an attacker who predicts the test labels, and so needs none.

        If the test set has no labels, it gets placeholders, which no such attacker sees.
        """
        return self

    def stored_arrays(self) -> Arrays:
        """Return what the run folder keeps, so that a report needs no access to the data."""
        return {}

    def shared_arrays(self) -> Iterable[NDArray[Any]]:
        """Return the arrays that a method can reach, to count their memory and detect changes."""
        return ()

    def __getstate__(self) -> dict[str, Any]:
        """Leave the cached hash out of copies, which may be edited."""
        return {key: value for key, value in vars(self).items() if key != "fingerprint"}


class DatasetSource(Method, ABC):
    """A dataset that is known by name. Its settings follow the name, as in ``demo:nodes=200``.

    Attributes
    ----------
    task : str
        That of the dataset that it loads.
    """

    kind: ClassVar[str] = "dataset"
    task: ClassVar[str] = "node"

    @abstractmethod
    def load(self) -> Dataset:
        """Read, download or generate the data."""
