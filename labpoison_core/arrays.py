"""Names for the array types that appear in signatures."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

type Ints = NDArray[np.intp]
"""An array of indices, such as nodes or classes."""

type Floats = NDArray[np.floating[Any]]
"""An array of floating-point numbers."""

type Arrays = Mapping[str, NDArray[Any]]
"""Arrays by name."""
