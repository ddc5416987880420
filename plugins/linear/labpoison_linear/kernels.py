"""Kernels between every node and the labelled ones."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import LinearOperator, aslinearoperator

from labpoison_core import Floats, Graph, Ints


@dataclass(frozen=True)
class Kernel:
    """The columns K[:, L] of a kernel, and the eigenpairs of K[L, L] that are not zero."""

    columns: "LinearOperator[Any]"
    values: Floats
    vectors: Floats


def sgc_kernel(graph: Graph, labeled: Ints) -> Kernel:
    """Return K = Z Zᵀ for Z = S²X, in the smaller of label space and feature space."""
    s, x = graph.propagation, graph.features.astype(np.float64)
    near = np.unique(s[labeled].indices)
    z = sparse.csr_array(s[labeled][:, near] @ (s[near] @ x))
    rows: Any = z.toarray() if z.nnz > 0.02 * z.shape[0] * z.shape[1] else z
    if len(labeled) <= graph.num_features:
        values, vectors = spectrum(rows @ rows.T)
    else:
        values, directions = spectrum(rows.T @ rows)
        vectors = rows @ (directions / np.sqrt(values))
    columns = aslinearoperator(s) ** 2 @ aslinearoperator(x) @ aslinearoperator(rows.T)
    return Kernel(columns, values, vectors)


def ntk_kernel(graph: Graph, labeled: Ints) -> Kernel:
    """Return the neural tangent kernel of an infinitely wide two-layer GCN."""
    from labpoison_linear.ntk import ntk_columns

    columns = ntk_columns(graph, labeled)
    return Kernel(aslinearoperator(columns), *spectrum(columns[labeled]))


KERNELS = {"sgc": sgc_kernel, "ntk": ntk_kernel}


def spectrum(gram: Any) -> tuple[Floats, Floats]:
    values, vectors = np.linalg.eigh(gram if isinstance(gram, np.ndarray) else gram.toarray())
    kept = values > 1e-12 * values[-1]
    return values[kept], vectors[:, kept]
