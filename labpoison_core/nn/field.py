"""The part of a graph that some nodes' outputs depend on."""

from dataclasses import dataclass, replace
from functools import cached_property, lru_cache

import numpy as np
import torch
from torch import Tensor

from labpoison_core.arrays import Ints
from labpoison_core.data.graph import Graph, Sparse
from labpoison_core.errors import LabpoisonError
from labpoison_core.nn.pattern import Pattern
from labpoison_core.nn.sparse import SparseMatrix

DENSE_ABOVE = 0.5  # The share of non-zero features above which they are held densely.


@dataclass(frozen=True, eq=False)
class Field:
    """Some nodes of a graph, with access to their receptive field.

    A `Model` computes only what these nodes need. If ``h`` has a row for each node of
    ``field.wider``, then ``field.propagation @ h`` has a row for each node of ``field``.

    Attributes
    ----------
    graph : Graph
        The whole graph.
    nodes : shape (n,)
        The nodes, as indices of the graph. ``len(field)`` is their number.
    device, dtype
        Those of its tensors, which are shared between fits and must not be changed in place.

    Examples
    --------
    >>> from labpoison_core import load_dataset
    >>> field = Field(load_dataset("demo").graph, np.array([0, 1]))
    >>> hidden = field.wider.features @ torch.ones(300, 4)
    >>> tuple((field.propagation @ hidden).shape)
    (2, 4)
    """

    graph: Graph
    nodes: Ints
    device: str = "cpu"
    dtype: torch.dtype = torch.float32

    def __len__(self) -> int:
        return len(self.nodes)

    @cached_property
    def wider(self) -> Field:
        """The field of these nodes, in the same order, followed by their other neighbours."""
        is_added = np.zeros(self.graph.num_nodes, bool)
        is_added[self.graph.adjacency[self.nodes].indices] = True
        is_added[self.nodes] = False
        added = np.flatnonzero(is_added)
        return replace(self, nodes=np.r_[self.nodes, added]) if len(added) else self

    @cached_property
    def features(self) -> SparseMatrix | Tensor:
        """The nodes' features; shape (len(field), num_features).

        They are a tensor or a `SparseMatrix`. Both support ``field.features @ weight``.
        """
        rows = self.graph.features[self.nodes]
        if rows.nnz > DENSE_ABOVE * len(self) * self.graph.num_features:
            return self._watch(torch.tensor(rows.toarray(), device=self.device, dtype=self.dtype))
        return self._watch(SparseMatrix(rows, self.device, self.dtype))

    @cached_property
    def propagation(self) -> SparseMatrix:
        """The GCN's normalised adjacency matrix; shape (len(field), len(field.wider))."""
        return self._watch(self.block(self.graph.propagation))

    @cached_property
    def edges(self) -> tuple[Pattern, Tensor]:
        """The pattern of `propagation`, and its entries' positions in ``graph.propagation``."""
        return Pattern.within(self.graph.propagation, self.nodes, self.wider.nodes, self.device)

    @cached_property
    def whole(self) -> Field:
        """The field of every node, in the graph's order."""
        whole = field_of(self.graph, np.arange(self.graph.num_nodes), self.device)
        return whole if whole.dtype == self.dtype else replace(whole, dtype=self.dtype)

    @cached_property
    def _checksums(self) -> dict[Tensor, int]:
        return {}

    def _watch[T: SparseMatrix | Tensor](self, matrix: T) -> T:
        tensor = matrix.values if isinstance(matrix, SparseMatrix) else matrix
        self._checksums[tensor] = _checksum(tensor)
        return matrix

    def check_unchanged(self) -> None:
        """Refuse a model that wrote to the tensors of this field, which later fits would share."""
        if any(_checksum(tensor) != before for tensor, before in self._checksums.items()):
            _recent_field.cache_clear()
            raise LabpoisonError("The model changed its field in place. Change a .clone().")
        if (wider := vars(self).get("wider", self)) is not self:
            wider.check_unchanged()
        if (whole := vars(self).get("whole", self)) is not self and len(whole) > len(self):
            whole.check_unchanged()

    def block(self, matrix: Sparse) -> SparseMatrix:
        """Cut a nodes x nodes `matrix` down to these nodes' rows and the columns of `wider`."""
        return SparseMatrix(matrix[self.nodes][:, self.wider.nodes], self.device, self.dtype)


def _checksum(tensor: Tensor) -> int:
    """Add up the bits as integers, which is exact in any order."""
    return int(tensor.detach().flatten().view(torch.int32).sum())


def field_of(graph: Graph, nodes: Ints, device: str = "cpu") -> Field:
    """Return the `Field` of `nodes` in `graph`, on `device`. Recent ones are cached."""
    return _recent_field(graph, np.asarray(nodes, np.intp).tobytes(), device)


@lru_cache(maxsize=8)
def _recent_field(graph: Graph, nodes: bytes, device: str) -> Field:
    return Field(graph, np.frombuffer(nodes, np.intp).copy(), device)
