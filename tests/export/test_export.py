import dataclasses
import itertools
import re
import subprocess

import pytest

from qapla.engine.compiler import build_host
from qapla.errors import QaplaError
from qapla.export import CORPUS_HEADER, MODEL_HEADER, PROFILES, plan_memory
from qapla.export.activations import plan_activations
from qapla.model import network
from qapla.model.layout import make_layout
from qapla.model.presets import BEST, CLASSIC, PRESETS, QUICK
from qapla.prepare import prepare
from qapla.resources import firmware_dir

EXPORTED = firmware_dir() / "engine/exported.c"


def headers(export):
    return {path.name: path.read_bytes() for path in export.directory.iterdir()}


def test_the_same_bytes_every_time(small_export, tmp_path):
    again = prepare(small_export.recipe, small_export.corpus, tmp_path / "élsewhere too")
    assert headers(again) == headers(small_export)
    assert set(headers(again)) == {MODEL_HEADER, CORPUS_HEADER}


def test_no_weight_is_exported(small_export, tmp_path):
    """Every weight depends on the seed, but another seed changes only the seed."""
    other = prepare(small_export.recipe.replace(seed=4242), small_export.corpus, tmp_path)
    as_before = {
        name: re.sub(rb"\b4242(?=u|,\\)", b"1701", text) for name, text in headers(other).items()
    }
    assert as_before == headers(small_export)


def test_a_failed_gradient_check_exports_nothing(small_recipe, small_corpus, tmp_path, monkeypatch):
    right = network.head_backward
    monkeypatch.setattr(network, "head_backward", lambda *a: tuple(-g for g in right(*a)))
    with pytest.raises(QaplaError, match="radient"):
        prepare(small_recipe, small_corpus, tmp_path)
    assert not list(tmp_path.iterdir())


def test_a_recipes_name_stays_text(small_recipe, small_corpus, tmp_path):
    name = 'a"b\\ */ ??/ %s č1 {{x}}'
    prepare(small_recipe.replace(name=name), small_corpus, tmp_path)
    main = tmp_path / "main.c"
    main.write_text(
        '#include "engine/model.h"\n#include <stdio.h>\n'
        "int main(void) { return fputs(qp_exported_model.name, stdout) < 0; }\n"
    )
    assert subprocess.check_output(build_host([main, EXPORTED], headers=tmp_path)).decode() == name


def test_a_misaligned_offset_does_not_compile(small_export, tmp_path):
    text = (small_export.directory / MODEL_HEADER).read_text()
    shifted = re.sub(r"(#define QAPLA_BLOCK0_WQ \d+)", r"\1 + 1", text)
    (tmp_path / MODEL_HEADER).write_text(shifted)
    with pytest.raises(QaplaError, match="aligned to 16 bytes"):
        build_host([EXPORTED], headers=tmp_path, shared=True)


def test_classic_has_the_originals_parameters():
    assert make_layout(CLASSIC.replace(symbols=32)).parameters == 319_200


def test_quick_needs_no_psram(klingon):
    plan = plan_memory(QUICK, klingon, "N4")
    assert plan.memory_bytes == plan.internal_bytes <= 256 * 1024


def test_best_fits_an_n16r8_through_staging(klingon):
    plan = plan_memory(BEST, klingon, "N16R8")
    assert plan["staging"].bytes > 0 and plan["staging"].internal
    assert not plan["weights"].internal
    assert plan.psram_bytes <= PROFILES["N16R8"].usable_psram_bytes


@pytest.mark.parametrize(("profile", "what"), [("N4", "internal RAM"), ("N8R2", "PSRAM")])
def test_what_does_not_fit_is_refused_in_bytes(klingon, profile, what):
    message = rf"needs [\d,]+ bytes of {what}, and [\d,]+ are available\.\n.*--profile N16R8"
    with pytest.raises(QaplaError, match=message):
        plan_memory(CLASSIC, klingon, profile)


def test_four_mebibytes_of_text_fit_an_n16r8_but_not_a_smaller_flash(klingon):
    large = dataclasses.replace(klingon, train=klingon.train * (4 * 2**20 // len(klingon.train)))
    for recipe in PRESETS.values():
        assert not plan_memory(recipe, large, "N16R8")["text"].internal
    with pytest.raises(QaplaError, match="bytes of flash"):
        plan_memory(QUICK, large, "N8R8")


def test_an_unknown_profile_is_refused(klingon):
    with pytest.raises(QaplaError, match="N16R8"):
        plan_memory(QUICK, klingon, "N32R16")


def test_only_the_intended_activations_share_memory():
    recipe = BEST.replace(symbols=32, norm="layer", tied_head=True)
    places = plan_activations(recipe, make_layout(recipe), windows=2).places
    overlapping = {
        (a, b)
        for (a, one), (b, other) in itertools.combinations(places.items(), 2)
        if max(one.offset, other.offset) < min(one.offset + one.size, other.offset + other.size)
    }
    with_muon = {pair for pair in overlapping if pair[1].startswith("muon")}
    assert not {a for a, _ in with_muon} & {"cosines", "sines", "recent", "dtable", "muon0"}
    assert overlapping - with_muon == {
        ("first", "dscores"),
        ("second", "final.xhat"),
        ("final.normed", "final.a"),
    }
