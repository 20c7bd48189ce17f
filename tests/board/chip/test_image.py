"""Choosing a profile, and naming and building its image."""

import random
import string
import textwrap
from contextlib import nullcontext

import pytest

from qapla.board.chip import Display, SoilProbe, Wiring, build_image, read_merged
from qapla.board.chip.image import Region, firmware_name, serves_for
from qapla.board.chip.loader import MIB, Chip, best_profile, check_profile
from qapla.engine.export import prepare
from qapla.engine.memory import plan_memory
from qapla.errors import QaplaError
from qapla.model.presets import QUICK
from qapla.resources import checkout_dir, firmware_dir
from qapla.tasks.text.load import load_corpus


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


def test_a_build_reports_its_parts_and_warnings(fake_idf, small_export, monkeypatch):
    monkeypatch.setenv("FAKE_IDF_SAYS", "a.c:1:2: \x1b[01;35m\x1b[Kwarning: \x1b[m\x1b[Kunused")
    image = build_image(small_export, Wiring())
    assert read_merged(image.merged).storage == Region(0x480000, 0xB80000)
    assert image.summary()["warnings"] == ["a.c:1:2: warning: unused"]
    assert image.firmware.encode() in image.merged.read_bytes()
    assert not image.project.is_relative_to(firmware_dir())


def test_the_name_follows_all_that_goes_into_the_image(own_firmware, small_export):
    def name(export=small_export, **display):
        return firmware_name(export, Wiring(Display(**display)))

    first = name()
    (own_firmware / "ports/esp32s3/build").mkdir()
    (own_firmware / "ports/esp32s3/build/sdkconfig.h").write_text("left by idf.py")
    assert name() == first
    assert not serves_for(first, name(sda=4))
    assert not serves_for(first, firmware_name(small_export, Wiring(probe=SoilProbe(7))))
    assert name(kind="xiao") == name(kind="ssd1306", sda=5, scl=6)
    other_model = name(prepare(small_export.recipe.replace(seed=7), small_export.examples))
    assert other_model != first and serves_for(first, other_model)
    (own_firmware / "engine/kernels/matmul_xtensa.S").write_text("changed")
    assert not serves_for(first, name())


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
