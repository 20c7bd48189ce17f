"""What the notebooks import besides `qapla` and `qapla.model`. docs/course.md lists the names.

__init__.pyi says where each name is defined. It is imported on first use, so that a notebook loads
only what it needs. lazy_loader cannot do this, because most are defined outside this package.
"""

import importlib
import re
from pathlib import Path

_STUB = Path(__file__).with_suffix(".pyi").read_text("utf-8")
_MODULES = {name: module for module, name in re.findall(r"from (\S+) import (\w+)", _STUB)}
__all__ = sorted(_MODULES)


def __getattr__(name: str) -> object:
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(_MODULES[name]), name)


def __dir__() -> list[str]:
    return __all__
