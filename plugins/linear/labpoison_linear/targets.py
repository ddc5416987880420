"""Which classes each label may become."""

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from labpoison_core import AttackerView
from labpoison_core.arrays import Ints
from labpoison_linear.kernels import Kernel


def allowed_targets(
    rule: str, view: AttackerView, kernel: Kernel, rng: Generator
) -> NDArray[np.bool_]:
    """Return a mask of shape (n_labeled, num_classes) of the classes that each label may become.

    `rule` is any, margin, random or binary+.
    """
    labels, classes = view.train_labels, np.arange(view.num_classes)
    wrong = labels[:, None] != classes
    if rule == "any":
        return wrong
    if rule == "margin":
        targets = _most_probable_wrong(view, kernel)
    elif rule == "random":
        targets = (labels + rng.integers(1, len(classes), len(labels))) % len(classes)
    else:
        ranking, partner = view.classes_by_size, classes.copy()
        # XOR pairs rank 0 with 1, 2 with 3, and so on. An unpaired last class is not flipped.
        partner[ranking] = ranking[np.minimum(classes ^ 1, classes[-1])]
        targets = partner[labels]
    return wrong & (targets[:, None] == classes)


def _most_probable_wrong(view: AttackerView, kernel: Kernel) -> Ints:
    """Predict with logistic regression on the kernel's features (for SGC, a rotation of S²X)."""
    from sklearn.linear_model import LogisticRegression

    labels, features = view.train_labels, kernel.vectors * np.sqrt(kernel.values)
    likelihood = np.zeros((len(labels), view.num_classes))
    if len(set(labels)) > 1 and features.size:
        model = LogisticRegression(max_iter=1000).fit(features, labels)
        likelihood[:, model.classes_] = model.predict_proba(features)
    likelihood[np.arange(len(labels)), labels] = -1
    return likelihood.argmax(1)
