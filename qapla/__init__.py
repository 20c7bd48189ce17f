"""Qapla': derive a transformer's gradients in numpy, then train it on an ESP32-S3.

The names here are the public API; docs/commands.md describes them. Each is imported on first use,
so that a command loads only what it needs.
"""

from importlib import import_module
from typing import TYPE_CHECKING

__version__ = "0.1.0"

_HOMES = {
    "Display": "board.chip",
    "QaplaError": "errors",
    "Recipe": "model.recipe",
    "Run": "runs",
    "analyse": "workflow.chain",
    "benchmark": "bench",
    "erase": "workflow.asking",
    "export_headers": "workflow.building",
    "flash": "workflow.building",
    "generate": "workflow.using",
    "init": "workflow.workspace",
    "load_recipe": "model.presets",
    "monitor": "workflow.asking",
    "pull": "workflow.pulling",
    "repeat": "workflow.repeating",
    "run": "workflow.chain",
    "score": "workflow.using",
    "status": "workflow.asking",
    "sweep": "workflow.sweeping",
    "train": "workflow.training",
    "upload": "workflow.uploading",
}

if TYPE_CHECKING:
    from qapla.bench import benchmark as benchmark
    from qapla.board.chip import Display as Display
    from qapla.errors import QaplaError as QaplaError
    from qapla.model.presets import load_recipe as load_recipe
    from qapla.model.recipe import Recipe as Recipe
    from qapla.runs import Run as Run
    from qapla.workflow.asking import erase as erase
    from qapla.workflow.asking import monitor as monitor
    from qapla.workflow.asking import status as status
    from qapla.workflow.building import export_headers as export_headers
    from qapla.workflow.building import flash as flash
    from qapla.workflow.chain import analyse as analyse
    from qapla.workflow.chain import run as run
    from qapla.workflow.pulling import pull as pull
    from qapla.workflow.repeating import repeat as repeat
    from qapla.workflow.sweeping import sweep as sweep
    from qapla.workflow.training import train as train
    from qapla.workflow.uploading import upload as upload
    from qapla.workflow.using import generate as generate
    from qapla.workflow.using import score as score
    from qapla.workflow.workspace import init as init
else:
    __all__ = sorted(_HOMES)

    def __getattr__(name):
        if name not in _HOMES:
            raise AttributeError(f"module 'qapla' has no attribute {name!r}")
        return getattr(import_module(f"qapla.{_HOMES[name]}"), name)

    def __dir__():
        return [*__all__, "__version__"]
