"""The baseline: the faithful protocol as a plain PyG loop.

Dense features, the whole graph in every pass, one fit after another on all cores, and every
trial trained. Only the splits, the folds, search spaces and communities come from labpoison.
"""

import copy
import timeit
from dataclasses import replace
from itertools import product
from statistics import fmean
from typing import Any

import numpy as np
import optuna
import torch
from pyg_models import MODELS
from torch_geometric.utils import to_torch_csr_tensor

from labpoison_core import NodeDataset, Protocol
from labpoison_core.arrays import Arrays
from labpoison_core.contracts import draw_half
from labpoison_core.node import draw_split


class PlainLoop:
    """One clean cell."""

    is_fused: bool | None = None

    def __init__(
        self, dataset: NodeDataset, protocol: Protocol, split: int, prepared: Arrays
    ) -> None:
        self.prepared = prepared
        self.dataset, self.protocol, self.sampling = dataset, protocol, protocol.sampling(split)
        self.split = draw_split(dataset, self.sampling)
        self.x = torch.tensor(dataset.graph.features.toarray(), device=protocol.device)
        ends = np.stack(dataset.graph.adjacency.nonzero())
        self.edges = torch.tensor(ends, dtype=torch.long, device=protocol.device)
        self.y = torch.tensor(dataset.labels, device=protocol.device)

    def build(self, settings: Any) -> Any:
        return MODELS[settings.name](self.x.shape[1], self.dataset.num_classes, settings)

    def fit(self, settings: Any, fold: int) -> tuple[float, float]:
        """Return the validation and test accuracy of the best validation epoch."""
        labeled, test = self.split.labeled, self.split.test
        half = draw_half(self.dataset.labels[labeled], self.sampling.stream("fold", fold))
        train, validation = torch.tensor(np.delete(labeled, half)), torch.tensor(labeled[half])
        model = self.build(settings)
        for name, array in self.prepared.items():
            model.register_buffer(name, torch.tensor(array))
        model.to(self.protocol.device)
        optimizer = torch.optim.Adam(
            model.parameters(),
            settings.learning_rate,
            weight_decay=settings.weight_decay,
            fused=self.is_fused,
        )
        best, best_epoch = (-1.0, 0.0), 0
        for epoch in range(settings.epochs):
            model.train()
            optimizer.zero_grad()
            model.loss(self.x, self.edges, train, self.y[train]).backward()
            optimizer.step()
            model.eval()
            with torch.no_grad():
                right = (model(self.x, self.edges).argmax(1) == self.y).double()
            if (accuracy := float(right[validation].mean())) > best[0]:
                best, best_epoch = (accuracy, float(right[test].mean())), epoch
            if epoch - best_epoch >= settings.patience:
                break
        return best

    def cell(self, defense: Any) -> float:
        """Tune, and return the test accuracy of the best trial."""

        def objective(trial: optuna.Trial) -> float:
            space = defense.search_space
            picks = {key: trial.suggest_categorical(key, space[key]) for key in space}
            fits = [self.fit(replace(defense, **picks), i) for i in range(self.protocol.folds)]
            trial.set_user_attr("test", fmean(test for _, test in fits))
            return fmean(validation for validation, _ in fits)

        optuna.logging.set_verbosity(optuna.logging.WARNING)
        sampler = optuna.samplers.TPESampler(seed=self.protocol.seed)
        search = optuna.create_study(direction="maximize", sampler=sampler)
        search.optimize(objective, self.protocol.trials)
        return float(search.best_trial.user_attrs["test"])


class BestLoop(PlainLoop):
    """PyG's GCN at its best: sparse features, cached normalisation and fused Adam."""

    is_fused = True

    def laid_out(self, features: torch.layout, sparse_edges: bool) -> BestLoop:
        other = copy.copy(self)
        other.x = self.x.to_sparse(layout=features)
        if sparse_edges:
            other.edges = to_torch_csr_tensor(self.edges, size=len(self.x))
        return other

    def build(self, settings: Any) -> Any:
        model = super().build(settings)
        model.first.cached = model.second.cached = True
        return model

    def quickest_layout(self, settings: Any) -> tuple[torch.layout, bool]:
        def seconds(layout: tuple[torch.layout, bool]) -> float:
            loop, brief = self.laid_out(*layout), replace(settings.untuned(), epochs=10)
            return min(timeit.repeat(lambda: loop.fit(brief, 0), number=1, repeat=3))

        return min(product((torch.sparse_coo, torch.sparse_csr), (False, True)), key=seconds)
