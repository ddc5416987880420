"""Independent random streams, derived from the seed and a name."""

import hashlib

import numpy as np


def stream(seed: int, *name: str | int) -> np.random.Generator:
    """Return the generator of one purpose, such as ``stream(0, "folds", split)``.

    The name is hashed, so whoever is handed one stream cannot read off the seed of another.
    """
    digest = hashlib.sha256("/".join(map(str, (seed, *name))).encode()).digest()
    return np.random.default_rng(int.from_bytes(digest))
