"""Notice a column that would hand the labels to the model."""

import numpy as np

from labpoison_core.arrays import Ints

COPY = 0.9  # The share of a blind guess's errors that a copy of the label removes.
MIN_FILLED = 20  # Labelled rows from which a column with gaps is judged on its filled cells.


def copies_label(codes: Ints, labels: Ints) -> bool:
    """Whether a column all but equals the label under other names, or marks exactly one class.

    `codes` numbers its values, with -1 for a gap. Which cells are gaps can be a copy too.
    """
    codes, labels = codes[labels >= 0], labels[labels >= 0]
    filled = codes >= 0
    if _predicts(codes + 1, labels):
        return True
    return not filled.all() and (
        _predicts(filled.astype(int), labels)
        or (filled.sum() >= MIN_FILLED and _predicts(codes[filled], labels[filled]))
    )


def _predicts(codes: Ints, labels: Ints) -> bool:
    if not len(labels):
        return False
    classes, values = labels.max() + 1, np.bincount(codes) > 0
    if values.sum() > 2 * classes + 1:
        return False
    pairs = (values.cumsum() - 1)[codes] * classes + labels
    counts = np.bincount(pairs, minlength=values.sum() * classes).reshape(-1, classes)
    counts = counts[:, counts.any(0)]
    errors, blind = counts.sum() - counts.max(1).sum(), counts.sum() - counts.sum(0).max()
    is_one_class = (counts == counts.sum(1, keepdims=True)) & (counts == counts.sum(0))
    if blind and len(counts) == 2 and (is_one_class & (counts > 4)).any():
        return True
    is_grouped = len(counts) == counts.shape[1] or counts.sum() >= 5 * len(counts)
    return bool(blind > 4 and is_grouped and errors <= (1 - COPY) * blind)
