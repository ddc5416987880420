"""An example of a third-party plugin."""

import numpy as np

from labpoison_core import Attack, AttackerView, Flips, hookimpl


class RareToCommon(Attack):
    """Give nodes of the smallest classes the largest class."""

    name = "rare-to-common"

    def propose(self, view: AttackerView, flips: int, rng: np.random.Generator) -> Flips:
        largest, *others = view.classes_by_size
        groups = [rng.permutation(view.train_nodes[view.train_labels == c]) for c in others[::-1]]
        nodes = np.concatenate(groups)[:flips]
        return Flips(nodes, np.full(len(nodes), largest))


@hookimpl
def labpoison_attacks() -> list[type[Attack]]:
    return [RareToCommon]
