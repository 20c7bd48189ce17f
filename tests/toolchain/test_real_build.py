"""Links every profile against a real ESP-IDF. Run it after any change to the firmware."""

import os
import subprocess

import pytest

import qapla
from qapla.board.chip import Display, Wiring, build_image, read_merged
from qapla.board.chip.image import APP_ADDRESS, Region
from qapla.board.chip.loader import Loader
from qapla.engine.export import prepare
from qapla.engine.memory import PROFILES
from qapla.errors import QaplaError
from qapla.model.presets import QUICK
from qapla.toolchain.esp_idf import chip_cache_dir, esp_idf
from support.linked_image import image_info, internal_bytes_for_a_run, library_calls
from support.rom_loader import RomLoader

pytestmark = pytest.mark.slow


@pytest.fixture(autouse=True)
def toolchain(monkeypatch):
    try:
        monkeypatch.setenv("PATH", esp_idf().environment["PATH"])
    except QaplaError:
        if os.environ.get("QAPLA_REQUIRE_IDF"):
            raise
        pytest.skip("needs ESP-IDF: run `qapla setup`")


SPARE_BYTES = 8 * 1024  # for what another compiler or release of ESP-IDF may take
DISPLAYS = {
    "N8R2": Display("ssd1306", sda=35, scl=36),
    "N8R8": Display("none"),
    "N4": Display("heltec-v3"),
}


@pytest.mark.parametrize("profile", PROFILES.values(), ids=PROFILES)
def test_the_port_links_fits_and_can_be_flashed(profile, klingon):
    export = prepare(QUICK, klingon, profile)
    wiring = Wiring(DISPLAYS.get(profile.name, Display()))
    image = build_image(export, wiring)

    firmware = read_merged(image.merged)
    assert (firmware.name, firmware.profile) == (image.firmware, profile.name)
    assert firmware.wiring.cmake_variables() == wiring.cmake_variables()
    assert image.warnings == ()
    for layer in ("engine", "data", "app"):  # so no libm, no double, no division
        assert library_calls(image.elf, layer) <= {"memcmp", "memcpy", "memmove", "memset"}
    assert internal_bytes_for_a_run(image.elf) >= profile.internal_bytes + SPARE_BYTES
    code_bytes = image.summary()["app_bytes"] - len(klingon.image())
    assert code_bytes + profile.corpus_bytes <= profile.app_partition_bytes
    files_at = profile.flash_bytes - profile.storage_bytes
    assert firmware.storage == Region(files_at, profile.storage_bytes)
    for part in (image.parts[0], image.parts[APP_ADDRESS]):
        info = image_info(part)
        assert "ESP32-S3" in info and f"Flash size: {profile.flash_bytes >> 20}MB" in info
        assert info.count("(valid)") == 2

    with RomLoader(profile.flash_bytes, profile.psram_bytes) as chip:
        Loader(chip.port).write_and_restart(firmware.parts)
    for address, path in image.parts.items():
        assert chip.flash[address:].startswith(path.read_bytes())
    assert not chip.flash[files_at:].strip(b"\xff")


@pytest.mark.parametrize(
    "example", ["train", "generate", "watch", "sleep", "field", "detect", "forecast"]
)
def test_the_component_and_its_examples_link(example):
    # In the cache, so that a second time is short.
    library = qapla.library(chip_cache_dir("library", "qapla"), overwrite=True)
    idf, project = esp_idf(), library / "examples/esp-idf" / example
    result = subprocess.run(
        [*idf.command, "-C", project, "build"], env=idf.environment, capture_output=True, text=True
    )
    assert result.returncode == 0 and "warning:" not in result.stdout, result.stdout[-3000:]
    assert "(valid)" in image_info(project / "build/example.bin")
