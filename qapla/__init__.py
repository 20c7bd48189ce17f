"""Qapla': derive a transformer's gradients in numpy, then train it on an ESP32-S3.

__init__.pyi lists the public API, and docs/commands.md describes it. Each name is imported on first
use, so that a program loads only what it needs.
"""

import lazy_loader

__version__ = "0.1.0"

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
