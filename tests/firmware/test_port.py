"""What can be checked of firmware/ports/esp32s3 without ESP-IDF."""

import os
import re
import subprocess
from pathlib import Path

import pytest

from qapla.board.chip.wiring import is_octal
from qapla.engine.memory import PROFILES
from qapla.resources import firmware_dir
from qapla.toolchain.host import build_host

PORT = firmware_dir() / "ports/esp32s3"
FAKE_IDF = Path(__file__).with_name("fake_idf")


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


def build_on_fake_idf(name, folder):
    """A file of the port with its probe. Each header of ESP-IDF that it names is the fake one."""
    source = PORT / f"main/{name}.c"
    text = source.read_text() + (PORT / "main/chip.h").read_text()
    for header in re.findall(r'#include "((?:driver/|esp_|freertos/|hal/).+)"', text):
        (folder / header).parent.mkdir(exist_ok=True)
        (folder / header).write_text('#include "fake_idf.h"\n')
    return build_host([FAKE_IDF / f"{name}_probe.c", source], headers=[FAKE_IDF, folder])


@pytest.fixture(scope="module")
def button(tmp_path_factory):
    program = build_on_fake_idf("button", tmp_path_factory.mktemp("idf"))
    return lambda script: list(
        map(int, subprocess.check_output([program, *script.split()]).split())
    )


PRESSES = {
    "once, after its release": ("H9 L120 ? H300 ? ?", [0, 120, 0]),
    "while the main loop is busy": ("H9 L60 H5000 ?", [60]),
    "the latest of two": ("H9 L60 H300 L2500 H300 ? ?", [2500, 0]),
    "bouncing": ("H9 L1 H2 L1 H1 L100 H1 L2 H3 L1 H300 ? H300 ?", [105, 0]),
    "a long one whose contact breaks": ("H9 L1500 H100 ? L1500 H300 ?", [0, 3000]),
    "while a monitor asks every second": ("u r H900 L100 u r L1000 u r L1000 u H300 ?", [2100]),
}
FALSE_PRESSES = {
    "a host opens the port": "H9 L3",
    "it tries again and again": "H9" + " L3 H50" * 40,
    "it is slow to release DTR": "H9 L200 H20 u r",
    "and the main loop is busy": "H9 L200 H20 u H900",
    "and then reads the request": "H9 L200 H20 u H900 r",
    "and another host came before": "u r H4000 L200 H20 u r",
    "a terminal holds DTR": "H9 L60000",
    "and someone types in it": "H9 L2000 u r L2000",
    "held since before the start": "L800 H2 L60",
}


@pytest.mark.parametrize(("script", "answers"), PRESSES.values(), ids=PRESSES)
def test_a_press_is_timed(button, script, answers):
    assert button(script) == answers


@pytest.mark.parametrize("script", FALSE_PRESSES.values(), ids=FALSE_PRESSES)
def test_what_is_no_finger_is_ignored_and_the_next_press_counts(button, script):
    assert button(f"{script} H300 ? H9 L80 H300 ?") == [0, 80]


@pytest.fixture(scope="module")
def radio(tmp_path_factory):
    return build_on_fake_idf("radio", tmp_path_factory.mktemp("idf"))


@pytest.mark.skipif(os.name == "nt", reason="the probe uses POSIX threads")
@pytest.mark.parametrize(
    ("packets", "sent"), [(17, range(1, 18)), (51, [1, *range(36, 52)])], ids=["room", "full"]
)
def test_a_send_that_blocks_holds_up_nobody_and_the_newest_packets_wait(radio, packets, sent):
    printed = subprocess.check_output([radio, str(packets)], text=True, timeout=120)
    assert list(map(bytes.fromhex, printed.split())) == [bytes([n]) * n for n in sent]
