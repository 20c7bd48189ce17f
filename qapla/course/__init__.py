"""What the notebooks import besides `qapla` and `qapla.model`. docs/course.md lists the names.

__init__.pyi says where each name is defined. It is imported on first use, so that a notebook loads
only what it needs.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
