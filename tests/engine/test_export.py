import dataclasses
import json
import re
import subprocess

import pytest

from qapla.engine.descriptor import Descriptor
from qapla.engine.export import (
    CORPUS_HEADER,
    MODEL_HEADER,
    PROFILE_FILE,
    compiled_descriptor,
    prepare,
)
from qapla.engine.layers import activation_offsets
from qapla.engine.memory import PROFILES, plan_memory
from qapla.errors import QaplaError
from qapla.model.head import softmax
from qapla.model.layout import make_layout
from qapla.model.presets import BEST, CLASSIC, PRESETS, QUICK
from qapla.toolchain.host import build_host


def headers(export, folder):
    return {path.name: path.read_bytes() for path in export.write(folder).iterdir()}


def test_the_same_bytes_every_time(small_export, tmp_path):
    again = prepare(small_export.recipe, small_export.examples)
    written = headers(again, tmp_path / "élsewhere too")
    assert written == headers(small_export, tmp_path / "here")
    assert set(written) == {MODEL_HEADER, CORPUS_HEADER, PROFILE_FILE}


def test_no_weight_is_exported(small_export, tmp_path):
    """Every weight depends on the seed, but another seed changes only the seed."""
    other = prepare(small_export.recipe.replace(seed=4242), small_export.examples)
    first = headers(small_export, tmp_path)
    for name, text in headers(other, tmp_path).items():
        lines = zip(text.splitlines(), first[name].splitlines(), strict=True)
        assert all(a.replace(b"4242", b"1701") == b or b".crc" in a for a, b in lines)


@pytest.mark.parametrize("recipe", PRESETS.values(), ids=PRESETS)
def test_the_header_compiles_to_the_descriptor_that_a_board_is_sent(recipe, klingon, tmp_path):
    export = prepare(recipe, klingon)
    assert compiled_descriptor(export.write(tmp_path)) == bytes(export.descriptor)


def test_a_failed_gradient_check_exports_nothing(small_recipe, small_corpus, tmp_path, monkeypatch):
    right = softmax.logits_backward
    monkeypatch.setattr(softmax, "logits_backward", lambda *a: tuple(-g for g in right(*a)))
    with pytest.raises(QaplaError, match="radient"):
        prepare(small_recipe, small_corpus).write(tmp_path)
    assert not list(tmp_path.iterdir())


def test_a_recipes_name_stays_text(small_recipe, small_corpus, tmp_path):
    name = 'a"b\\ */ ??/ %s č1 {{x}}'
    prepare(small_recipe.replace(name=name), small_corpus).write(tmp_path)
    main = tmp_path / "main.c"
    main.write_text(
        '#include "qapla_corpus.h"\n#include <stdio.h>\n'
        "int main(void) { return fputs(QAPLA_RECIPE_JSON, stdout) < 0; }\n"
    )
    assert json.loads(subprocess.check_output(build_host([main], headers=tmp_path)))["name"] == name


def test_a_misaligned_offset_does_not_compile(small_export, tmp_path):
    text = small_export.headers()[MODEL_HEADER]
    shifted = re.sub(r"(#define QAPLA_BLOCK0_WQ \d+)", r"\1 + 1", text)
    (tmp_path / MODEL_HEADER).write_text(shifted)
    with pytest.raises(QaplaError, match="aligned to 16 bytes"):
        compiled_descriptor(tmp_path)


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
    with pytest.raises(QaplaError, match=rf"(?s)[\d,]+ bytes of {what}.*--profile N16R8"):
        plan_memory(CLASSIC, klingon, profile)


def test_four_mebibytes_of_text_fit_an_n16r8_but_not_a_smaller_flash(klingon):
    large = dataclasses.replace(klingon, train=klingon.train * (4 * 2**20 // len(klingon.train)))
    for recipe in (CLASSIC, QUICK, BEST):
        assert not plan_memory(recipe, large, "N16R8")["text"].internal
    with pytest.raises(QaplaError, match="bytes of flash"):
        plan_memory(QUICK, large, "N8R8")


def test_an_unknown_profile_is_refused(klingon):
    with pytest.raises(QaplaError, match="N16R8"):
        plan_memory(QUICK, klingon, "N32R16")


def test_only_the_intended_activations_share_memory():
    recipe = BEST.replace(symbols=32, norm="layer", tied_head=True)
    places = {}
    for name, offset in activation_offsets(Descriptor(recipe, pass_windows=2)).items():
        places.setdefault(offset, []).append(name)
    assert [names for names in places.values() if names[1:]] == [
        ["x", "dx"],
        ["out", "dout", "da", "dscores"],
        ["dmixed", "dnormed", "final.xhat"],
        ["outputs", "dh", "dq"],
        ["final.normed", "final.a"],
        *([f"block{index}.up", f"block{index}.h"] for index in range(3)),
    ]
