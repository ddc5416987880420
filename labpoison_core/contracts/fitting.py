"""The one way to fit a defence: prepare, screen, hold out, fit."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import fields, replace
from typing import TYPE_CHECKING, Any

import numpy as np

from labpoison_core.contracts.defense import Defense, Prepares
from labpoison_core.contracts.tuning import Fitted, Streams, tune
from labpoison_core.errors import LabpoisonError
from labpoison_core.hashing.code import attributes_read
from labpoison_core.hashing.keys import digest
from labpoison_core.methods.values import is_same

if TYPE_CHECKING:
    from labpoison_core.arrays import Arrays, Ints
    from labpoison_core.contracts.view import DefenderView
    from labpoison_core.data.graph import Graph


def fit_defense(
    defense: Defense,
    view: DefenderView,
    rng: np.random.Generator | Streams,
    *,
    hold_out: Callable[[DefenderView], Sequence[Ints]] | None = None,
    trials: int | None = None,
) -> Fitted:
    """Prepare the graph, run any filter, hold out validation labels, and fit the defence.

    Parameters
    ----------
    defense
        Any defence of node classifiers.
    view
        All the labels, as training labels.
    rng
        A generator, or a function that returns one for each purpose, such as `Sampling.stream`.
    hold_out
        Given the view with the filtered labels, returns the validation nodes of each fold.
        Without it, or if the defence does not validate, there is one fit on all the labels.
    trials
        The number of tuning trials. By default the defence keeps its untuned settings.

    Examples
    --------
    >>> from labpoison_core import GCN, DefenderView, load_dataset
    >>> data, nodes = load_dataset("demo"), np.arange(100)
    >>> view = DefenderView(
    ...     graph=data.graph, num_classes=5, train_nodes=nodes, train_labels=data.labels[nodes]
    ... )
    >>> rng, halves = np.random.default_rng(0), [nodes[:50], nodes[50:]]
    >>> fitted = fit_defense(GCN(epochs=5), view, rng, hold_out=lambda view: halves)
    >>> fitted.predictions(np.arange(100, 800)).shape
    (2, 700)
    """
    streams = _streams(rng)
    defense, view = defense.screen(prepare_view(defense, view, streams), streams("screen"))
    folds = [view]
    if hold_out and defense.validates:
        folds = [view.holding_out_nodes(nodes) for nodes in hold_out(view)]
    if trials:
        return tune(defense if defense.validates else defense.untuned(), folds, trials, streams)
    rngs = [streams("fit", index) for index in range(len(folds))]
    return Fitted(defense.untuned().fit_folds(list(map(replace, folds)), rngs))


def prepare_view(
    defense: Defense, view: DefenderView, rng: np.random.Generator | Streams
) -> DefenderView:
    """Return `view` with whatever `defense` prepares that the view does not hold yet.

    The parameters are those of `fit_defense`, which calls this itself.
    """
    classes = {k: x for k, x in preparing_classes(defense).items() if k not in view.prepared_by}
    if not classes:
        return view
    arrays = prepare_graph(list(classes.values()), view.graph, view.num_classes, _streams(rng))
    return replace(
        view, prepared={**arrays, **view.prepared}, prepared_by=(*view.prepared_by, *classes)
    )


def preparing_classes(defense: Defense) -> dict[str, type[Prepares]]:
    """Return the classes within `defense` that have a ``prepare``, by their full names."""
    classes: dict[str, type[Prepares]] = {}
    for part in defense.parts:
        settings, kind = {each.name: getattr(part, each.name) for each in fields(part)}, type(part)
        if not isinstance(part, Prepares):
            continue
        for key in sorted(settings.keys() & attributes_read(part.prepare)):
            if not is_same(settings[key], getattr(kind, key, None)):
                raise LabpoisonError(
                    f"{kind.__name__}.prepare reads the class's '{key}', which is not the value "
                    "given: it is shared by all settings. Use that setting in fit instead."
                )
        classes[f"{kind.__module__}.{kind.__qualname__}"] = type(part)
    return classes


def prepare_graph(
    classes: Sequence[type[Prepares]], graph: Graph, num_classes: int, streams: Streams
) -> Arrays:
    """Call the ``prepare`` of each class, and merge what they return."""
    from labpoison_core.methods.state import seeded_beside

    arrays: dict[str, Any] = {}
    for each in classes:
        with seeded_beside(rng := streams("prepare")):
            own = each.prepare(graph, num_classes, rng)
        for key, array in own.items():
            if not isinstance(array, np.ndarray) or array.dtype.hasobject:
                raise LabpoisonError(f"'{key}' from {each.__name__}.prepare is not a NumPy array.")
            if key in arrays and digest(arrays[key]) != digest(array):
                raise LabpoisonError(
                    f"{each.__name__} and another part of the defence both prepare '{key}'. "
                    "Rename one."
                )
            arrays[key] = array
    return arrays


def _streams(rng: np.random.Generator | Streams) -> Streams:
    return (lambda *purpose: rng) if isinstance(rng, np.random.Generator) else rng
