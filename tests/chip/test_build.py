"""Choosing a profile and pins, and what the host does around ESP-IDF."""

import random
import shutil
import string
import textwrap
from contextlib import nullcontext

import pytest

from qapla.board.chip import Display, Rewiring, SoilProbe, Wiring, build_image, project, read_merged
from qapla.board.chip.choose import best_profile, check_profile
from qapla.board.chip.flasher import MIB, Chip
from qapla.board.chip.partitions import Region
from qapla.data.text import load_corpus
from qapla.errors import QaplaError
from qapla.export import plan_memory
from qapla.model.presets import QUICK
from qapla.prepare import prepare
from qapla.resources import checkout_dir, firmware_dir


@pytest.mark.parametrize(
    ("flash", "psram", "profile"),
    [
        (16, 8, "N16R8"),
        (32, 16, "N16R8"),
        (8, 8, "N8R8"),
        (8, 2, "N8R2"),
        (16, 2, "N8R2"),
        (4, 2, "N4R2"),
        (16, 0, "N4"),
    ],
)
def test_each_module_gets_the_largest_profile_that_it_can_run(flash, psram, profile):
    assert best_profile(Chip(flash * MIB, psram * MIB)).name == profile


def test_a_profile_for_other_memories_is_refused():
    with pytest.raises(QaplaError, match="needs 4 MB of flash"):
        best_profile(Chip(2 * MIB, 0))
    with pytest.raises(QaplaError, match=r"(?s)--profile N16R8.*--force"):
        check_profile("N8R2", Chip(16 * MIB, 8 * MIB))  # larger, but octal
    assert check_profile("n8r2", Chip(8 * MIB, 0), trust_psram=True).name == "N8R2"
    with pytest.raises(QaplaError, match="has 8 MB of flash"):
        check_profile("N16R8", Chip(8 * MIB, 8 * MIB), trust_psram=True)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"kind": "st7735"}, "sh1106, ssd1306, none"),
        ({"sda": 19}, "USB"),
        ({"scl": 23}, "no GPIO 23"),
        ({"scl": 49}, "no GPIO 49"),
        ({"scl": 30}, "flash"),
        ({"sda": 45}, "boots"),
        ({"kind": "xiao", "sda": 4}, "GPIO 5 and 6"),
        ({"sda": 9}, "both GPIO 9"),
        ({"kind": "ssd1306", "column_offset": 2}, "0 spare columns"),
    ],
)
def test_impossible_wiring_is_refused(settings, message):
    with pytest.raises(QaplaError, match=message):
        Display(**settings)


@pytest.mark.parametrize("display", [Display(sda=35), Display("heltec-v3")], ids=["sda", "power"])
def test_octal_psram_keeps_its_pins(fake_idf, small_export, display):
    with pytest.raises(QaplaError, match="octal PSRAM"):
        build_image(small_export, display)


@pytest.mark.parametrize(
    ("board", "wiring"),
    [
        ("devkitc", ["sh1106", "8", "9", "", "", "", "8", "9"]),
        ("xiao", ["ssd1306", "5", "6", "", "", "", "5", "6"]),
        ("heltec-v3", ["ssd1306", "17", "18", "", "21", "36", "41", "42"]),
    ],
)
def test_a_named_board_brings_its_wiring(board, wiring):
    assert list(Display(board).cmake_variables().values()) == wiring


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"pin": 3}, "first ADC"),
        ({"pin": 11}, "first ADC"),
        ({"pin": 9}, "I2C bus has it"),
        ({"dry_mv": 1100}, "two different"),
        ({"wet_mv": 3300}, "100 to 3,000"),
    ],
)
def test_a_soil_probe_that_could_not_be_read_is_refused(settings, message):
    with pytest.raises(QaplaError, match=message):
        SoilProbe(**settings).cmake_variables(Display())


def test_the_soil_probe_gives_way_to_the_display_and_is_part_of_the_name(small_export):
    assert SoilProbe().cmake_variables(Display())["QAPLA_SOIL_PIN"] == "4"
    assert SoilProbe().cmake_variables(Display(sda=4, scl=5))["QAPLA_SOIL_PIN"] == "2"
    usual, moved = (
        project.firmware_name(small_export, Display(), SoilProbe(pin)) for pin in (None, 7)
    )
    assert not project.serves_for(moved, usual)


@pytest.mark.parametrize(
    ("display", "stated", "changes"),
    [
        (Display("heltec-v3"), {}, {}),
        (Display("heltec-v3"), {"display": "none"}, {"DISPLAY": "none"}),
        (
            Display("heltec-v3"),
            {"sda": 8, "scl": 9},
            {"SDA": "8", "SCL": "9", "DISPLAY_RESET": "", "DISPLAY_POWER": ""},
        ),
        (Display("xiao"), {"sda": 9}, {"SDA": "9", "SENSOR_SDA": "9"}),
        (Display(), {"sda": 4}, {"SDA": "4", "SENSOR_SDA": "4", "SOIL_PIN": "2"}),
        (Display(sda=4), {"sda": 8}, {"SDA": "8", "SENSOR_SDA": "8"}),
        (Display(column_offset=0), {"display": "devkitc"}, {}),
        (
            Display(column_offset=1),
            {"display": "ssd1306"},
            {"DISPLAY": "ssd1306", "DISPLAY_OFFSET": ""},
        ),
    ],
)
def test_only_what_is_stated_changes(fake_idf, small_export, display, stated, changes):
    export = prepare(small_export.recipe, small_export.corpus, "N4")
    recorded = read_merged(build_image(export, display).merged).wiring
    changed = {f"QAPLA_{name}": value for name, value in changes.items()}
    after = Rewiring(**stated).over(recorded)
    assert after.cmake_variables() == Wiring(display).cmake_variables() | changed


def test_a_probe_on_a_chosen_pin_does_not_give_way():
    with pytest.raises(QaplaError, match="cannot have GPIO 7"):
        Rewiring(sda=7).over(Wiring(probe=SoilProbe(7))).cmake_variables()


@pytest.mark.parametrize(("pin", "warned"), [(48, True), (42, False)])
def test_pins_that_may_be_at_1_8_volts_are_pointed_out(fake_idf, small_export, pin, warned):
    said = []
    build_image(small_export, Display(scl=pin), say=said.append)
    assert (f"GPIO {pin} is at 1.8 V" in "".join(said)) == warned


def test_a_build_reports_its_parts_and_warnings(fake_idf, small_export, monkeypatch):
    monkeypatch.setenv("FAKE_IDF_SAYS", "a.c:1:2: \x1b[01;35m\x1b[Kwarning: \x1b[m\x1b[Kunused")
    image = build_image(small_export)
    assert read_merged(image.merged).storage == Region(0x480000, 0xB80000)
    assert image.summary()["warnings"] == ["a.c:1:2: warning: unused"]
    assert image.firmware.encode() in image.app.read_bytes()
    assert not image.project.is_relative_to(firmware_dir())


@pytest.mark.parametrize(
    ("said", "message"),
    [
        (
            "[1/9] error.c.obj\nb.c:3:1: error: no such thing",
            r"(?s):\n  b\.c:3:1: error.*build\.log",
        ),
        (
            "CMake Warning:\n  Error while generating gdbinit\nb.c:3:1: error: no such thing",
            r"firmware:\n  b\.c:3:1: error",
        ),
        ("CMake Error at a.cmake:3 (message):" + "\nmore" * 9, r"firmware:\n  CMake Error at"),
        (
            "NOTICE: Cannot establish a connection to the component registry. Skipping.\n"
            "b.c:3:1: error: no such thing",
            r"firmware:\n  b\.c:3:1: error",
        ),
        ("ERROR: Cannot establish a connection to the component registry.", "needs the internet"),
    ],
)
def test_a_failed_build_names_the_cause(fake_idf, small_export, monkeypatch, said, message):
    monkeypatch.setenv("FAKE_IDF_SAYS", said)
    monkeypatch.setenv("FAKE_IDF_FAILS", "1")
    with pytest.raises(QaplaError, match=message):
        build_image(small_export)


def test_a_build_that_hangs_is_stopped_whole(fake_idf, small_export, monkeypatch):
    monkeypatch.setenv("FAKE_IDF_HANGS", "1")
    monkeypatch.setattr("qapla.board.chip.build.BUILD_SECONDS", 1)
    with pytest.raises(QaplaError, match="had not finished"):
        build_image(small_export)


@pytest.fixture
def own_firmware(tmp_path, monkeypatch):
    copy = tmp_path / "firmware"
    shutil.copytree(firmware_dir(), copy, ignore=shutil.ignore_patterns("build", "managed_*"))
    monkeypatch.setattr(project, "firmware_dir", lambda: copy)
    return copy


def test_the_name_follows_all_that_goes_into_the_image(own_firmware, small_export):
    def name(export=small_export, **display):
        return project.firmware_name(export, Display(**display))

    first = name()
    (own_firmware / "ports/esp32s3/build").mkdir()
    (own_firmware / "ports/esp32s3/build/sdkconfig.h").write_text("left by idf.py")
    assert name() == first
    assert not project.serves_for(first, name(sda=4))
    assert name(kind="xiao") == name(kind="ssd1306", sda=5, scl=6)
    other_model = name(prepare(small_export.recipe.replace(seed=7), small_export.corpus))
    assert other_model != first and project.serves_for(first, other_model)
    (own_firmware / "engine/kernels/matmul_xtensa.S").write_text("changed")
    assert not project.serves_for(first, name())


def test_staging_copies_every_source_and_touches_only_changes(own_firmware, small_export, tmp_path):
    root = tmp_path / "staged"
    project.stage_project(small_export, root)
    for folder in ("engine", "data", "app", "ports/littlefs", "ports/sensors", "ports/esp32s3"):
        for source in (own_firmware / folder).rglob("*.[!mp]*"):
            assert (root / source.relative_to(tmp_path)).read_bytes() == source.read_bytes()

    kept = (root / "firmware/app/port.h").stat().st_mtime_ns
    (own_firmware / "app/notices.c").rename(own_firmware / "app/renamed.c")
    project.stage_project(small_export, root)
    assert (root / "firmware/app/port.h").stat().st_mtime_ns == kept
    assert (root / "firmware/app/renamed.c").exists()
    assert not (root / "firmware/app/notices.c").exists()


@pytest.mark.parametrize(("characters", "fits"), [(30_000, True), (40_000, False)])
def test_quick_learns_30_kb_of_english_with_no_psram(tmp_path, characters, fits):
    signs = string.ascii_letters + string.digits + ".,;:!?'\"()-/&%$*[]"
    words = (checkout_dir() / "LICENSE").read_text().split()
    prose = textwrap.fill(" ".join(random.Random(0).choices(words, k=10_000)))[:characters]
    (tmp_path / "english.txt").write_text(f"{prose}\n{signs}\n")
    corpus = load_corpus(tmp_path / "english.txt")
    assert len(corpus.alphabet) >= 82 and len(corpus.train) > 0.8 * characters
    with nullcontext() if fits else pytest.raises(QaplaError, match="internal RAM"):
        plan_memory(QUICK, corpus, "N4")
