"""Your own PyG model as a tuned defence.

labpoison eval --plugin examples/my_model.py --defense my-gin --attack meta-bin --quick
"""

from torch_geometric.nn import GIN

from labpoison_defenses import ModuleDefense


class MyGIN(ModuleDefense):
    """PyG's stock GIN."""

    name = "my-gin"

    def module(self, features: int, classes: int) -> GIN:
        return GIN(features, self.hidden, 2, classes, dropout=self.dropout)
