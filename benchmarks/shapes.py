"""Generated graphs of shapes unlike the citation benchmarks'."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
from scipy import sparse


@dataclass(frozen=True)
class Shape:
    """`hubs` nodes end a third of the edges. `split` counts training and validation nodes."""

    nodes: int = 2000
    edges: int = 8000
    features: int = 1000
    classes: int = 6
    is_dense: bool = False
    hubs: int = 0
    split: tuple[int, int] | None = None

    def save(self, path: Path, scale: int = 1) -> None:
        rng, size, count = np.random.default_rng(0), scale * self.nodes, scale * self.edges
        shares = 1 / np.arange(2, self.classes + 2)
        labels = np.sort(rng.choice(self.classes, size, p=shares / shares.sum()))
        starts, sizes = np.searchsorted(labels, labels), np.bincount(labels)[labels]
        sources, targets = rng.integers(size, size=(2, count))
        alike = starts[sources] + rng.integers(sizes[sources])
        targets = np.where(rng.random(count) < 0.6, alike, targets)
        if self.hubs:
            targets[::3] = rng.choice(rng.choice(size, self.hubs), len(targets[::3]))
        edges = sparse.csr_array((np.ones(count, bool), (sources, targets)), (size, size))
        arrays = {"labels": labels, **_parts("adj", edges), **self._features(labels, rng)}
        if self.split:
            part = np.searchsorted(scale * np.cumsum(self.split), rng.permutation(size), "right")
            arrays |= {f"{name}_mask": part == i for i, name in enumerate(("train", "val", "test"))}
        np.savez(path, allow_pickle=False, **arrays)

    def _features(self, labels: np.ndarray, rng: np.random.Generator) -> dict[str, np.ndarray]:
        if self.is_dense:
            means = 0.1 * rng.standard_normal((self.classes, self.features), np.float32)
            noise = rng.standard_normal((len(labels), self.features), np.float32)
            return {"attr_matrix": means[labels] + noise}
        owners = np.repeat(np.arange(len(labels)), 25)
        words = rng.integers(self.features - self.classes, size=len(owners))
        words += (rng.random(len(owners)) < 0.15) * ((labels[owners] - words) % self.classes)
        counts = np.ones(len(owners), np.float32), (owners, words)
        return _parts("attr", sparse.csr_array(counts, (len(labels), self.features)))


def _parts(stem: str, matrix: object) -> dict[str, np.ndarray]:
    parts = ("data", "indices", "indptr", "shape")
    return {f"{stem}_{part}": np.asarray(getattr(matrix, part)) for part in parts}


SHAPES = {
    "plain": Shape(),
    "dense": Shape(features=128, is_dense=True),
    "classes": Shape(nodes=4000, edges=16000, classes=40),
    "half": Shape(split=(500, 500)),
    "hubs": Shape(hubs=5),
    "arxiv": Shape(169_343, 1_166_243, 128, 40, is_dense=True, split=(90_941, 29_799)),
}
