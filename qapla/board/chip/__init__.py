"""A real ESP32-S3: building for it, flashing it and reading its flash."""

from qapla.board.chip.dump import files_in_dump, read_partition
from qapla.board.chip.flashing import Installed, install, install_image
from qapla.board.chip.image import build_image, read_merged
from qapla.board.chip.wiring import Display, Rewiring, SoilProbe, Wiring

__all__ = [
    "Display",
    "Installed",
    "Rewiring",
    "SoilProbe",
    "Wiring",
    "build_image",
    "files_in_dump",
    "install",
    "install_image",
    "read_merged",
    "read_partition",
]
