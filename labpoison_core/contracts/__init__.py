"""What attacks and defences provide and are given, and the one way to fit a defence."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
