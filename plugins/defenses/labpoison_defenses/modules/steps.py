"""Matrices with a row for each node, of which only the rows that are needed get computed."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import lru_cache
from itertools import count

import torch
from torch import Tensor

from labpoison_core import Field, LabpoisonError, nn
from labpoison_core.nn import Pattern, SparseMatrix

MAX_DENSE_ENTRIES = 500_000_000


@dataclass(eq=False)
class Step:
    """A matrix with a row for each node, and how to compute some of those rows.

    Attributes
    ----------
    compute
        Takes a field and the rows of each of the `inputs`, and returns the field's rows. With
        `hops` = 1, the inputs have the rows of ``field.wider``.
    project
        Set if the matrix is a linear function of sparse features. Given a weight, it returns the
        step of their product, which then never forms the dense matrix.
    """

    width: int
    compute: Callable[..., Tensor]
    inputs: tuple[Step, ...] = ()
    hops: int = 0
    project: Callable[[Tensor], Step] | None = None
    all_rows: Tensor | None = None
    order: int = field(default_factory=count().__next__)
    _products: dict[Tensor, Step] = field(default_factory=dict)

    @classmethod
    def of(cls, matrix: Tensor) -> Step:
        return cls(matrix.shape[1], lambda _: matrix, all_rows=matrix)

    def linear(self, weight: Tensor) -> Step:
        """Return the step of ``self @ weight.T``."""
        if weight not in self._products:
            self._products[weight] = (
                self.project(weight)
                if self.project
                else Step(len(weight), lambda _, x: nn.project(x, weight.T), (self,))
            )
        return self._products[weight]

    def rows(self, target: Field, *, is_whole: bool = False) -> Tensor:
        """Compute the rows of `target`. Those of the whole graph are kept for later calls."""
        depths, waiting = {self: 0}, [self]
        while waiting:  # Latest first, so that a step's depth is final when it is reached.
            waiting.remove(step := max(waiting, key=lambda each: each.order))
            for each in step.inputs if step.all_rows is None else ():
                waiting += [] if each in depths else [each]
                depths[each] = max(depths.get(each, 0), depths[step] + step.hops)
        fields, values = [target], {}
        while len(fields) <= max(depths.values()):
            fields.append(fields[-1].wider)
        for step in sorted(depths, key=lambda each: each.order):
            own = fields[depths[step]]
            if step.all_rows is not None:
                values[step] = step.all_rows if is_whole else step.all_rows[own.nodes]
                continue
            size = len(fields[depths[step] + step.hops])  # A wider field begins with these nodes.
            values[step] = step.compute(own, *(_first(values[x], size) for x in step.inputs))
            if is_whole:
                step.all_rows = values[step]
        return values[self]


def _first(rows: Tensor, size: int) -> Tensor:
    return rows if rows.shape[0] == size else rows[:size]


def features(width: int, is_sparse: bool, values: Tensor | None = None) -> Step:
    """Return the step of the features or, if sparse, of a matrix with other `values` in them."""

    def product(part: Field, weight: Tensor) -> Tensor:
        if values is None:
            return part.features @ weight.T
        pattern, positions = _feature_entries(part)
        return pattern.times(values.index_select(0, positions), weight.T)

    def dense(part: Field) -> Tensor:
        if values is None:
            return dense_features(part)
        (pattern, positions), rows = _feature_entries(part), torch.zeros_like(dense_features(part))
        return rows.index_put_((pattern.rows, pattern.columns), values[positions])

    def project(weight: Tensor) -> Step:
        return Step(len(weight), lambda part: product(part, weight))

    return Step(width, dense, project=project if is_sparse else None)


def neighbour_sum(source: Step, weights: Tensor) -> Step:
    """Return the step of a weighted sum, with a weight for each entry of ``graph.propagation``."""

    def compute(part: Field, rows: Tensor) -> Tensor:
        pattern, positions = part.edges
        return pattern.times(weights.index_select(0, positions), rows)

    def project(weight: Tensor) -> Step:
        return neighbour_sum(source.linear(weight), weights)

    return Step(source.width, compute, (source,), 1, project if source.project else None)


@lru_cache(maxsize=3)
def dense_features(part: Field) -> Tensor:
    if not isinstance(part.features, SparseMatrix):
        return part.features
    if (entries := math.prod(part.features.shape)) > MAX_DENSE_ENTRIES:
        raise LabpoisonError(
            f"This module needs dense features: {entries:,} numbers here, and the limit is "
            f"{MAX_DENSE_ENTRIES:,}. Begin it with a linear layer, or use fewer features."
        )
    return torch.tensor(part.features.matrix.toarray(), device=part.device, dtype=part.dtype)


@lru_cache(maxsize=16)
def _feature_entries(part: Field) -> tuple[Pattern, Tensor]:
    return Pattern.within(part.graph.features, part.nodes, None, part.device)
