"""A propagation matrix whose edge weights change from step to step."""

from dataclasses import dataclass

from torch import Tensor

from labpoison_core.nn import Pattern


@dataclass(frozen=True)
class Weighted:
    """The matrix with these `values`, as a `Propagation`."""

    pattern: Pattern
    values: Tensor

    @classmethod
    def scaled(cls, pattern: Pattern, values: Tensor, left: Tensor, right: Tensor) -> Weighted:
        """Return diag(left) V diag(right)."""
        return cls(pattern, values * pattern.dots(left[:, None], right[:, None]))

    def normalized(self) -> Weighted:
        """Return it scaled as in a GCN."""
        scale = self.pattern.row_sums(self.values).rsqrt()
        return self.scaled(self.pattern, self.values, scale, scale)

    @property
    def shape(self) -> tuple[int, ...]:
        return self.pattern.shape

    def __matmul__(self, dense: Tensor) -> Tensor:
        return self.pattern.times(self.values, dense)
