"""What every dataset, and every source of one, provides."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any, ClassVar

from labpoison_core.methods.method import Method

if TYPE_CHECKING:
    from numpy.typing import NDArray

    from labpoison_core.arrays import Arrays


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
    """

    task: ClassVar[str]
    name: str
    class_names: tuple[str, ...]

    @property
    def num_classes(self) -> int:
        """The number of classes."""
        return len(self.class_names)

    @property
    def num_features(self) -> int:
        """The number of features per node; 0 for graph classification."""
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
