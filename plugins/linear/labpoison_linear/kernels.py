"""Kernels between every node and the labelled ones."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import LinearOperator, aslinearoperator

from labpoison_core import Graph
from labpoison_core.arrays import Floats, Ints
from labpoison_linear.reduction import propagated

MANY_LABELS = 1000  # With more labels, it is faster to propagate the features of all nodes.


@dataclass(frozen=True)
class Kernel:
    """The columns K[:, L] of a kernel for labelled nodes L, and K[L, L]'s nonzero eigenpairs."""

    columns: LinearOperator[Any]
    values: Floats
    vectors: Floats


def sgc_kernel(graph: Graph, labeled: Ints, rank: int | None = None) -> Kernel:
    """Return the SGC kernel K = Z Zᵀ, where Z = S²X are the propagated features.

    Parameters
    ----------
    graph
        Provides the normalised adjacency S and the features X.
    labeled : shape (n_labeled,)
        The labelled nodes L.
    rank
        Number of principal components of Z to keep; by default all.

    Returns
    -------
    Kernel
        Its columns have shape (num_nodes, n_labeled). The eigenpairs are computed in label space
        or feature space, whichever is smaller.
    """
    rows: Any
    if rank or (len(labeled) > MANY_LABELS and graph.num_features <= len(labeled) // 4):
        z = propagated(graph, 2, rank or graph.num_features).astype(np.float64)
        rows, whole = z[labeled], aslinearoperator(z)
    else:
        rows, whole = _sparse_features(graph, labeled)
    if len(labeled) <= rows.shape[1]:
        values, vectors = spectrum(rows @ rows.T)
    else:
        values, directions = spectrum(rows.T @ rows)
        vectors = rows @ (directions / np.sqrt(values))
    return Kernel(whole @ aslinearoperator(rows.T), values, vectors)


def _sparse_features(graph: Graph, labeled: Ints) -> tuple[Any, Any]:
    """Return the labelled rows of Z, and all of Z as a linear operator."""
    s, x = graph.propagation, graph.features.astype(np.float64)
    near = np.unique(s[labeled].indices)
    z = sparse.csr_array(s[labeled][:, near] @ (s[near] @ x))
    rows = z.toarray() if z.nnz > 0.02 * z.shape[0] * z.shape[1] else z
    return rows, aslinearoperator(s) ** 2 @ aslinearoperator(x)


def ntk_kernel(graph: Graph, labeled: Ints) -> Kernel:
    """Return the neural tangent kernel of an infinitely wide two-layer GCN."""
    from labpoison_linear.ntk import ntk_columns

    columns = ntk_columns(graph, labeled)
    return Kernel(aslinearoperator(columns), *spectrum(columns[labeled]))


KERNELS: dict[str, Callable[..., Kernel]] = {"sgc": sgc_kernel, "ntk": ntk_kernel}


def spectrum(gram: Any) -> tuple[Floats, Floats]:
    """Return the nonzero eigenvalues of a Gram matrix, and their eigenvectors as columns."""
    values, vectors = np.linalg.eigh(gram if isinstance(gram, np.ndarray) else gram.toarray())
    kept = values > 1e-12 * values[-1]
    return values[kept], vectors[:, kept]
