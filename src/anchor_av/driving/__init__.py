"""Driving: AnchorReasoning's data, annotation tools, metrics and training.

`__init__.pyi` lists the public names. Each is imported on first use, which keeps the command line
quick to start.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
