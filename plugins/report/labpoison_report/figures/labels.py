"""Figures of the effect of poisoning on labels and predictions."""

import numpy as np

from labpoison_core import Row
from labpoison_core.arrays import Floats
from labpoison_core.study import percent
from labpoison_report.figures.canvas import FigureData, Plot, colour, legend, line_style, panels
from labpoison_report.homophily import homophily, mean_homophily

ATTACKS_SHOWN = 2
MAX_ANNOTATED_CLASSES = 10  # With more classes, the cells show no numbers.
MAX_NAMED_CLASSES = 20  # With more classes, the class names are not shown.


def confusion(results: FigureData) -> Plot | None:
    if not (results.data and results.selected):
        return None
    shown = results.selected[:ATTACKS_SHOWN]
    cases = {"clean": _confusion(results, shown[0][1].rows, "clean")}
    for name, each in shown:
        cases[f"{name} at {percent(each.summary.budget)}"] = _confusion(results, each.rows, "fit")
    names = results.classes
    label_width = max(map(len, names)) / 14  # Inches.
    figure, axes = panels(len(cases), 3.3 + label_width / 2, 3.3 + label_width, sharey=True)
    for axis, (title, shares) in zip(axes, cases.items(), strict=True):
        image = axis.imshow(shares, cmap="Blues", vmin=0, vmax=100)
        axis.set(title=title, xlabel="predicted")
        if len(names) <= MAX_NAMED_CLASSES:
            rotation = 90 if max(map(len, names)) > 3 else 0
            axis.set_xticks(range(len(names)), names, rotation=rotation)
            axis.set_yticks(range(len(names)), names)
        if len(names) <= MAX_ANNOTATED_CLASSES:
            for (true, predicted), share in np.ndenumerate(shares):
                text_colour = "white" if share > 50 else "black"
                axis.text(
                    predicted,
                    true,
                    f"{share:.0f}",
                    ha="center",
                    va="center",
                    color=text_colour,
                    size=8,
                )
    axes[0].set_ylabel("true class")
    figure.colorbar(image, ax=axes, shrink=0.6, label="% of the true class")
    caption = f"The test predictions of {results.defense}, over all splits and folds."
    return Plot("confusion", caption, figure)


def _confusion(results: FigureData, rows: list[Row], job: str) -> Floats:
    counts = np.zeros((len(results.classes),) * 2)
    for row in rows:
        arrays = results.report.arrays(row, job)
        tested = arrays["test_graphs" if "test_graphs" in arrays else "test_nodes"]
        np.add.at(counts, (results.data["labels"][tested], arrays["predictions"]), 1)
    return 100 * counts / counts.sum(axis=1, keepdims=True).clip(1)


def embedding(results: FigureData) -> Plot | None:
    from sklearn.manifold import TSNE

    first_split = (
        (name, row) for name, each in results.selected for row in each.rows if not row.split
    )
    name, row = next(((name, row) for name, row in first_split if row.flips), ("", None))
    if not (row and results.data and "logits" in results.report.arrays(row, "clean")):
        return None
    flipped, names = results.report.arrays(row, "poison")["nodes"], results.classes
    figure, axes = panels(2, 4.0, 4.0)
    titles = {"clean": "clean", "fit": f"{name} at {percent(row.budget)}"}
    for axis, (job, title) in zip(axes, titles.items(), strict=True):
        arrays = results.report.arrays(row, job)
        nodes, logits = arrays["logit_nodes"], arrays["logits"]
        tsne = TSNE(perplexity=min(30, (len(nodes) - 1) / 3), max_iter=500, random_state=0)
        points = tsne.fit_transform(logits) if np.ptp(logits, axis=0).any() else logits[:, :2]
        labels, marked = results.data["labels"][nodes], np.isin(nodes, flipped)
        x, y = points.T
        dots = [
            axis.scatter(
                x[labels == label], y[labels == label], s=7, color=colour(label), linewidths=0
            )
            for label in range(len(names))
        ]
        crosses = axis.scatter(
            x[marked], y[marked], s=22, color="black", marker="x", linewidths=0.9
        )
        axis.set_title(title)
        axis.set_axis_off()
    classes = dict(zip(names, dots, strict=True)) if len(names) <= MAX_NAMED_CLASSES else {}
    legend(figure, classes | {"flipped label": crosses})
    caption = f"t-SNE of the logits of {results.defense} on the first split, by true class."
    return Plot("tsne", caption, figure)


def homophily_curves(results: FigureData) -> Plot | None:
    data = results.data
    if "adj_indptr" not in data or not results.selected:
        return None
    figure, axes = panels(2)
    clean, handles = homophily(data, data["labels"]), {}
    for index, (name, curve) in enumerate(results.curves.items()):
        if own := [each for each in curve if each.summary.defense == results.defense]:
            budgets = [0, *(100 * each.summary.budget for each in own)]
            shares = [clean, *(mean_homophily(results.report, each.rows, data) for each in own)]
            for axis, line in zip(axes, np.transpose(shares), strict=True):
                [handles[name]] = axis.plot(budgets, line, **line_style(index))
    for axis, kind in zip(axes, ("edge", "node"), strict=True):
        axis.set(xlabel="budget (%)", ylabel=f"{kind} homophily")
    legend(figure, handles)
    return Plot("homophily", "How often neighbours share a label, after poisoning.", figure)


def class_sizes(results: FigureData) -> Plot | None:
    if not results.data:
        return None
    labels, names = results.data["labels"], results.classes
    counts = np.bincount(labels[labels >= 0], minlength=len(names))
    order = np.argsort(counts, kind="stable")[-100:]
    figure, [axis] = panels(1, 5.0, 1.2 + len(order) / 5)
    bars = axis.barh(range(len(order)), 100 * counts[order] / counts.sum(), color=colour(0))
    axis.bar_label(bars, counts[order], padding=3)
    axis.set_yticks(range(len(order)), [names[label] for label in order])
    axis.set_xlabel("share of the labels (%)")
    axis.margins(x=0.15, y=0.02)
    return Plot("labels", "The size of each class.", figure)
