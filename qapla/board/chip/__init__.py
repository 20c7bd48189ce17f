"""A real ESP32-S3: finding it, building for it, flashing it and reading its flash."""

from qapla.board.chip.build import Image, build_image
from qapla.board.chip.display import Display
from qapla.board.chip.dump import files_in_dump, read_partition
from qapla.board.chip.installing import Installed, install
from qapla.board.chip.ports import find_port

__all__ = [
    "Display",
    "Image",
    "Installed",
    "build_image",
    "files_in_dump",
    "find_port",
    "install",
    "read_partition",
]
