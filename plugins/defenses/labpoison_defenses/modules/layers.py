"""Message passing as sparse products: for PyG's own layers, and for any that sums its messages."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property, lru_cache, partial
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch_geometric.nn import GATConv, GCNConv, MeanAggregation, SumAggregation
from torch_geometric.nn.conv.gcn_conv import gcn_norm

from labpoison_core import Field
from labpoison_core.nn import Pattern
from labpoison_defenses.attention import attend
from labpoison_defenses.modules.recording import Gathered, Recording, content_of, kept, real
from labpoison_defenses.modules.steps import Step, neighbour_sum

RECENT_EDGE_LISTS = 3


class Edges:
    """A graph's edges as PyG has them, and their places among the entries of its propagation."""

    def __init__(self, whole: Field) -> None:
        self.whole, adjacency = whole, whole.graph.adjacency
        targets, sources = adjacency.nonzero()
        self.index = torch.tensor(np.stack([sources, targets]), device=whole.device).long()
        self.weights = torch.tensor(adjacency.data, device=whole.device, dtype=whole.dtype)
        self._recent: list[tuple[Tensor, Tensor, Tensor | None]] = []
        self._normalized: dict[tuple[bool, ...], Tensor | None] = {}

    @cached_property
    def _keys(self) -> tuple[Tensor, Tensor]:
        entries = self.whole.graph.propagation.tocoo()
        keys = entries.row.astype(np.int64) * len(self.whole) + entries.col
        return torch.tensor(keys, device=self.whole.device).sort()

    def _positions(self, sources: Tensor, targets: Tensor) -> Tensor | None:
        for *ends, positions in self._recent:
            if torch.equal(ends[0], sources) and torch.equal(ends[1], targets):
                return positions
        (keys, order), wanted = self._keys, targets * len(self.whole) + sources
        places = torch.searchsorted(keys, wanted).clamp_(max=len(keys) - 1)
        positions = order[places] if torch.equal(keys[places], wanted) else None
        self._recent = [(sources.clone(), targets.clone(), positions), *self._recent]
        del self._recent[RECENT_EDGE_LISTS:]
        return positions

    def entries(self, sources: Tensor, targets: Tensor, weights: Tensor) -> Tensor | None:
        """Return the total weight on each entry, or None if an edge is not among them."""
        if (positions := self._positions(sources, targets)) is None:
            return None
        return weights.new_zeros(len(self._keys[0])).index_add(0, positions, weights)

    def normalized(self, layer: GCNConv, is_weighted: bool) -> Tensor | None:
        key = (is_weighted, layer.improved, layer.add_self_loops)
        if key not in self._normalized:
            given = self.weights if is_weighted else None
            size, dtype = len(self.whole), self.whole.dtype
            ends, weights = gcn_norm(self.index, given, size, *key[1:], dtype=dtype)
            self._normalized[key] = self.entries(ends[0], ends[1], weights)
        return self._normalized[key]


edges_of = lru_cache(maxsize=3)(Edges)


@contextmanager
def replaced(layers: list[nn.Module], recording: Recording) -> Iterator[None]:
    """Give each of `layers` the forward pass below, for one call."""
    for layer in layers:
        vars(layer)["forward"] = partial(FORWARDS[type(layer)], recording, layer)
    try:
        yield
    finally:
        for layer in layers:
            del vars(layer)["forward"]


def known_layers(module: nn.Module) -> list[nn.Module]:
    return [x for x in module.modules() if type(x) in FORWARDS and "forward" not in vars(x)]


def _is_on_graph(layer: Any, edges: Edges, edge_index: Any) -> bool:
    is_usual = layer.flow == "source_to_target" and type(layer.aggr_module) is SumAggregation
    return is_usual and _is_same(edge_index, edges.index)


def _is_same(given: Any, own: Tensor) -> bool:
    is_plain = type(given) is Tensor and given.layout == torch.strided and not given.requires_grad
    return is_plain and torch.equal(given, own)


def _gcn(
    recording: Recording, layer: GCNConv, x: Any, edge_index: Any, edge_weight: Any = None
) -> Any:
    edges, is_weighted = edges_of(recording.whole), edge_weight is not None
    if (
        layer.normalize
        and _is_on_graph(layer, edges, edge_index)
        and (not is_weighted or _is_same(edge_weight, edges.weights))
        and (weights := edges.normalized(layer, is_weighted)) is not None
        and (source := recording.step_of(x))
    ):
        projected = recording.step_of(layer.lin(recording.defer(source)))
        if projected:
            summed = recording.defer(neighbour_sum(projected, weights))
            return summed if layer.bias is None else summed + layer.bias
    return GCNConv.forward(layer, x, edge_index, edge_weight)


def _gat(
    recording: Recording, layer: GATConv, x: Any, edge_index: Any, *args: Any, **kwargs: Any
) -> Any:
    if not (
        all(value is None for value in (*args, *kwargs.values()))
        and layer.add_self_loops
        and layer.lin is not None
        and _is_on_graph(layer, edges_of(recording.whole), edge_index)
        and (source := recording.step_of(x))
        and (projected := recording.step_of(layer.lin(recording.defer(source))))
    ):
        return GATConv.forward(layer, x, edge_index, *args, **kwargs)
    vectors, slope = (kept(layer.att_src[0]), kept(layer.att_dst[0])), layer.negative_slope
    rate, concatenates = layer.dropout if layer.training else 0, layer.concat

    def compute(part: Field, rows: Tensor) -> Tensor:
        attention = attend(rows, *vectors, part, slope)
        heads = attention.summed(lambda x: recording.drop(x, rate) if rate else x)
        return heads.flatten(1) if concatenates else heads.mean(1)

    width = projected.width if concatenates else layer.out_channels
    output: Tensor = recording.defer(Step(width, compute, (projected,), hops=1))
    if getattr(layer, "res", None) is not None:
        output = output + layer.res(x)
    return output if layer.bias is None else output + layer.bias


def _aggregate(
    recording: Recording,
    layer: nn.Module,
    x: Tensor,
    index: Tensor | None = None,
    ptr: Tensor | None = None,
    dim_size: int | None = None,
    dim: int = -2,
) -> Any:
    is_usual = ptr is None and dim_size == recording.size and dim in (0, -2) and x.dim() == 2
    if index is None or not is_usual or x.dtype != recording.whole.dtype:
        return type(layer).forward(layer, x, index, ptr, dim_size, dim)
    shares, gathered = x.new_ones(len(index)), content_of(x)
    if type(layer) is MeanAggregation:
        shares = shares / torch.bincount(index).index_select(0, index)
    if isinstance(gathered, Gathered) and recording.has_gradients == torch.is_grad_enabled():
        weights = shares if gathered.weights is None else shares * gathered.weights
        entries = edges_of(recording.whole).entries(gathered.nodes, index, weights)
        if entries is not None:
            return recording.defer(neighbour_sum(gathered.source, entries))
    return Pattern.selecting(index, recording.size).times(shares, real(x), transposed=True)


FORWARDS: dict[type, Any] = {
    GCNConv: _gcn,
    GATConv: _gat,
    SumAggregation: _aggregate,
    MeanAggregation: _aggregate,
}
