"""Jobs, the runner that computes them, and the folder that stores their results."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
