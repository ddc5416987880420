"""From the options of a study to its cells, and from finished jobs to rows."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
