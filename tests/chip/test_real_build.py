"""Links every profile against a real ESP-IDF. Run it after any change to the firmware."""

import os

import pytest

from qapla.board.chip import Display, build_image, flasher
from qapla.board.chip.partitions import Region
from qapla.export import PROFILES
from qapla.export.corpus_image import corpus_image
from qapla.model.presets import QUICK
from qapla.prepare import prepare
from support.linked_image import image_info, internal_bytes_for_a_run, library_calls
from support.rom_loader import RomLoader

pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif("IDF_PATH" not in os.environ, reason="needs ESP-IDF: see docs/hardware.md"),
]

DISPLAYS = {"N8R2": Display("ssd1306", sda=35, scl=36), "N8R8": Display("none")}


@pytest.mark.parametrize("profile", PROFILES.values(), ids=PROFILES)
def test_the_port_links_fits_and_can_be_flashed(profile, klingon, tmp_path):
    export = prepare(QUICK, klingon, tmp_path, profile)
    image = build_image(export, DISPLAYS.get(profile.name))

    assert image.warnings == ()
    for layer in ("engine", "app"):  # so no libm, no double, no division
        assert library_calls(image.elf, layer) <= {"memcmp", "memcpy", "memmove", "memset"}
    assert internal_bytes_for_a_run(image.elf) >= profile.internal_bytes
    code_bytes = image.app_bytes - len(corpus_image(klingon))
    assert code_bytes + profile.corpus_bytes <= profile.app_partition_bytes
    files_at = profile.flash_bytes - profile.storage_bytes
    assert image.storage == Region(files_at, profile.storage_bytes)
    for part in (image.parts[0], image.app):
        info = image_info(part)
        assert "ESP32-S3" in info and f"Flash size: {profile.flash_bytes >> 20}MB" in info
        assert info.count("(valid)") == 2

    with RomLoader(profile.flash_bytes, profile.psram_bytes) as chip:
        flasher.write_flash(chip.port, image.parts)
    for address, path in image.parts.items():
        assert chip.flash[address:].startswith(path.read_bytes())
    assert not chip.flash[files_at:].strip(b"\xff")
