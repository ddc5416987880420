"""What poison does to labels and predictions."""

import numpy as np

from labpoison_core import Row
from labpoison_core.arrays import Floats
from labpoison_core.study import percent
from labpoison_report.figures.canvas import Plot, Subject, colour, legend, look, panels
from labpoison_report.homophily import homophily, mean_homophily

ATTACKS_SHOWN = 2
MOST_NUMBERED, MOST_NAMED = 10, 20  # Classes.


def confusion(subject: Subject) -> Plot | None:
    if not (subject.data and subject.close_ups):
        return None
    shown = subject.close_ups[:ATTACKS_SHOWN]
    cases = {"clean": _confusion(subject, shown[0][1].rows, "clean")}
    for name, each in shown:
        cases[f"{name} at {percent(each.summary.budget)}"] = _confusion(subject, each.rows, "fit")
    names = subject.classes
    room = max(map(len, names)) / 14  # Inches.
    figure, axes = panels(len(cases), 3.3 + room / 2, 3.3 + room, sharey=True)
    for axis, (title, shares) in zip(axes, cases.items(), strict=True):
        image = axis.imshow(shares, cmap="Blues", vmin=0, vmax=100)
        axis.set(title=title, xlabel="predicted")
        if len(names) <= MOST_NAMED:
            turn = 90 if max(map(len, names)) > 3 else 0
            axis.set_xticks(range(len(names)), names, rotation=turn)
            axis.set_yticks(range(len(names)), names)
        for (true, guess), share in np.ndenumerate(shares) if len(names) <= MOST_NUMBERED else ():
            ink = "white" if share > 50 else "black"
            axis.text(guess, true, f"{share:.0f}", ha="center", va="center", color=ink, size=8)
    axes[0].set_ylabel("true class")
    figure.colorbar(image, ax=axes, shrink=0.6, label="% of the true class")
    caption = f"The test predictions of {subject.defense}, over all splits and folds."
    return Plot("confusion", caption, figure)


def _confusion(subject: Subject, rows: list[Row], job: str) -> Floats:
    counts = np.zeros((len(subject.classes),) * 2)
    for row in rows:
        arrays = subject.report.arrays(row, job)
        tested = arrays["test_graphs" if "test_graphs" in arrays else "test_nodes"]
        np.add.at(counts, (subject.data["labels"][tested], arrays["predictions"]), 1)
    return 100 * counts / counts.sum(axis=1, keepdims=True).clip(1)


def embedding(subject: Subject) -> Plot | None:
    from sklearn.manifold import TSNE

    firsts = ((name, row) for name, each in subject.close_ups for row in each.rows if not row.split)
    name, row = next(((name, row) for name, row in firsts if row.flips), ("", None))
    if not (row and subject.data and "logits" in subject.report.arrays(row, "clean")):
        return None
    flipped, names = subject.report.arrays(row, "poison")["nodes"], subject.classes
    figure, axes = panels(2, 4.0, 4.0)
    titles = {"clean": "clean", "fit": f"{name} at {percent(row.budget)}"}
    for axis, (job, title) in zip(axes, titles.items(), strict=True):
        arrays = subject.report.arrays(row, job)
        nodes, logits = arrays["logit_nodes"], arrays["logits"]
        plane = TSNE(perplexity=min(30, (len(nodes) - 1) / 3), max_iter=500, random_state=0)
        spots = plane.fit_transform(logits) if np.ptp(logits, axis=0).any() else logits[:, :2]
        labels, marked = subject.data["labels"][nodes], np.isin(nodes, flipped)
        x, y = spots.T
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
    classes = dict(zip(names, dots, strict=True)) if len(names) <= MOST_NAMED else {}
    legend(figure, classes | {"flipped label": crosses})
    caption = f"t-SNE of the logits of {subject.defense} on the first split, by true class."
    return Plot("tsne", caption, figure)


def agreement(subject: Subject) -> Plot | None:
    data = subject.data
    if "adj_indptr" not in data or not subject.close_ups:
        return None
    figure, axes = panels(2)
    clean, handles = homophily(data, data["labels"]), {}
    for index, (name, curve) in enumerate(subject.curves.items()):
        if own := [each for each in curve if each.summary.defense == subject.defense]:
            budgets = [0, *(100 * each.summary.budget for each in own)]
            shares = [clean, *(mean_homophily(subject.report, each.rows, data) for each in own)]
            for axis, line in zip(axes, np.transpose(shares), strict=True):
                [handles[name]] = axis.plot(budgets, line, **look(index))
    for axis, kind in zip(axes, ("edge", "node"), strict=True):
        axis.set(xlabel="budget (%)", ylabel=f"{kind} homophily")
    legend(figure, handles)
    return Plot("homophily", "How often neighbours share a label, after poisoning.", figure)


def frequencies(subject: Subject) -> Plot | None:
    if not subject.data:
        return None
    labels, names = subject.data["labels"], subject.classes
    counts = np.bincount(labels[labels >= 0], minlength=len(names))
    order = np.argsort(counts, kind="stable")[-100:]
    figure, [axis] = panels(1, 5.0, 1.2 + len(order) / 5)
    bars = axis.barh(range(len(order)), 100 * counts[order] / counts.sum(), color=colour(0))
    axis.bar_label(bars, counts[order], padding=3)
    axis.set_yticks(range(len(order)), [names[label] for label in order])
    axis.set_xlabel("share of the labels (%)")
    axis.margins(x=0.15, y=0.02)
    return Plot("labels", "The size of each class.", figure)
