"""Find out whether a multimodal model really saw and heard what it claims.

`__init__.pyi` lists the public names. Each is imported on first use, which keeps the command line
quick to start.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
