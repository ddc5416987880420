"""Measure how far a few poisoned labels or graphs can break a graph neural network.

The public names are listed in ``__init__.pyi``. Each is imported on first use, so that
listing the installed methods does not import torch.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
