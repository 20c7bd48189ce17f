"""A real ESP32-S3: building for it, flashing it and reading its flash."""

from qapla.board.chip.build import Image, build_image
from qapla.board.chip.display import Display
from qapla.board.chip.dump import files_in_dump, read_partition
from qapla.board.chip.firmware import read_merged
from qapla.board.chip.installing import Installed, install, install_image
from qapla.board.chip.soil_probe import SoilProbe
from qapla.board.chip.wiring import Rewiring, Wiring

__all__ = [
    "Display",
    "Image",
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
