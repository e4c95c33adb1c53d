"""Observation in, action out: scripted bots, search, trained networks and anybody's own."""

import lazy_loader

# The names are in __init__.pyi. Each is imported on first use, since torch takes seconds.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
