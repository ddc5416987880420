"""A propagation matrix whose edge weights change from step to step."""

from dataclasses import dataclass

from torch import Tensor

from labpoison_core.nn import Pattern


@dataclass(frozen=True)
class Weighted:
    """The matrix diag(left) V diag(right), as a `Propagation`."""

    pattern: Pattern
    values: Tensor
    left: Tensor
    right: Tensor

    @property
    def shape(self) -> tuple[int, ...]:
        return self.pattern.shape

    def __matmul__(self, dense: Tensor) -> Tensor:
        return self.left[:, None] * self.pattern.times(self.values, self.right[:, None] * dense)
