"""Hashes of data, settings and code, from which the keys of jobs are made."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
