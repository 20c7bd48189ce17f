"""What can be checked of firmware/ports/esp32s3 without ESP-IDF."""

import os
import subprocess
from pathlib import Path

import pytest

from qapla.board.chip.wiring import is_octal
from qapla.engine.memory import PROFILES
from qapla.resources import firmware_dir
from qapla.toolchain.host import build_host

PORT = firmware_dir() / "ports/esp32s3"


def content_lines(path):
    return [line for line in path.read_text().splitlines() if line and not line.startswith("#")]


def test_there_is_a_configuration_for_every_profile():
    assert {path.stem for path in PORT.glob("profiles/*")} == set(PROFILES)


@pytest.mark.parametrize("profile", PROFILES.values(), ids=PROFILES)
def test_export_plans_for_the_memories_that_the_build_configures(profile):
    lines = content_lines(PORT / f"profiles/{profile.name}.defaults")
    config = dict(line.removeprefix("CONFIG_").split("=") for line in lines)
    assert config[f"ESPTOOLPY_FLASHSIZE_{profile.flash_bytes >> 20}MB"] == "y"
    assert (config["SPIRAM"] == "y") == bool(profile.psram_bytes)
    assert ("SPIRAM_MODE_OCT" in config) == is_octal(profile.psram_bytes)

    table = content_lines(PORT / config["PARTITION_TABLE_CUSTOM_FILENAME"].strip('"'))
    app, files = ([cell.strip() for cell in line.split(",")] for line in table)
    app_at, app_size, files_at, files_size = (int(cell, 16) for cell in app[3:] + files[3:])
    assert files[:3] == ["qapla", "data", "littlefs"]
    assert (app_size, files_size) == (profile.app_partition_bytes, profile.storage_bytes)
    assert (app_at + app_size, files_at + files_size) == (files_at, profile.flash_bytes)


@pytest.mark.skipif(os.name == "nt", reason="the probe uses POSIX threads")
@pytest.mark.parametrize("patience", [1, 100])
def test_the_hand_over_between_cores_loses_no_section(patience):
    sources = [Path(__file__).with_name("handover_probe.c"), PORT / "main/handover.c"]
    program = build_host(sources)
    result = subprocess.run([program, str(patience), "1000"], capture_output=True, timeout=120)
    assert result.returncode == 0
    assert patience > 1 or int(result.stdout) > 0
