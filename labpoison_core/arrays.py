"""Names for the array types that appear in signatures."""

from collections.abc import Mapping
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Ints: TypeAlias = NDArray[np.intp]
"""An array of indices, such as nodes or classes."""

Floats: TypeAlias = NDArray[np.floating[Any]]
"""An array of floating-point numbers."""

Arrays: TypeAlias = Mapping[str, NDArray[Any]]
"""Arrays by name."""
