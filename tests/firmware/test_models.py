"""Models that are sent over the wire."""

import dataclasses
import re
import zlib

import pytest

from qapla.board.exchanges import input_hash
from qapla.board.stored import read_stored_run
from qapla.engine.descriptor import MODEL_FIELDS, Descriptor
from qapla.engine.export import prepare
from qapla.engine.memory import plan_memory
from qapla.tasks.soil import SOIL, SoilTask
from qapla.tasks.text.engine import HostEngine
from support.boards import awkward_corpus
from support.firmware_rig import MINIATURE, NO_RUN, Rig, flipped, patched

WIDER = MINIATURE.replace(name="wider", width=12, blocks=2, norm="layer", steps=20, average=0.0)


def with_field(model, name, value):
    """The model file with one field changed, and the descriptor's own CRC recomputed."""
    model = patched(model, 4 * [field.name for field in MODEL_FIELDS].index(name), value)
    return patched(model, 12, zlib.crc32(model[16 : int.from_bytes(model[8:12], "little")]))


@pytest.fixture(scope="module")
def wider(corpus):
    return prepare(WIDER, corpus).descriptor.model_file()


def assert_is_the_hosts(flash, recipe, corpus):
    run, expected = read_stored_run(flash.files()), HostEngine(recipe, corpus).train()
    assert (run.recipe, run.state) == (recipe, "finished")
    assert run.history.losses.tobytes() == expected.losses.tobytes()
    assert run.weights.tobytes() == expected.best_weights.tobytes()


def test_a_new_model_trains_across_a_reset_in_its_own_memory(boot, flash, corpus, wider):
    with boot() as board:
        board.run(until=10)
        assert board.start_model(wider, checkpoint_every=5).word == "ok"
        board.run(until=12)
    with boot() as board:
        board.run()
        status = board.status()
        assert board.read("model") == wider
    assert (status["resumed_from_step"], status["known_answer"]) == ("10", "passed")
    assert int(status["memory_bytes"]) == plan_memory(WIDER, corpus).memory_bytes
    assert_is_the_hosts(flash, WIDER, corpus)


def test_erasing_goes_back_to_the_images_model_and_frees_all_memory(boot, export, wider):
    with boot(wait=True) as board:
        before = board.status()
        board.start_model(wider)
        board.ok("erase", run="0000000b")
        after = board.status()
    assert before["model"] == before["builtin_model"] == input_hash(export.descriptor.model_file())
    assert [after[key] for key in ("model", "free_internal")] == [
        before[key] for key in ("model", "free_internal")
    ]


def test_a_board_with_no_first_model_waits_for_one(bare_program, flash, corpus, wider):
    with Rig(bare_program, flash) as board:
        board.run()
        status = board.status()
        assert (status["state"], status["model"], status["notices"]) == ("idle", NO_RUN, {})
        assert board.refusal("bench") == "no-run"
        assert board.start_model(wider)["code"] == "missing"  # nor has it a text
        board.upload(corpus.image())
        assert board.start_model(wider, text="upload").word == "ok"
        board.run()
    assert_is_the_hosts(flash, WIDER, corpus)


def test_a_larger_alphabet_needs_only_a_larger_model(boot, flash):
    corpus = awkward_corpus(words=[chr(0x4E00 + i) for i in range(60)], lines=200)
    recipe = corpus.fit(MINIATURE.replace(symbols=None, steps=5))
    with boot() as board:
        board.upload(corpus.image())
        order = {"run": "0000000b", "replaces": board.status()["run"], "text": "upload"}
        assert board.refusal("start", **order) == "alphabet"
        board.upload(corpus.image())
        model = prepare(recipe, corpus).descriptor.model_file()
        assert board.start_model(model, text="upload").word == "ok"
        board.run()
    assert_is_the_hosts(flash, recipe, corpus)


def test_the_self_test_is_of_the_model_in_use(boot, corpus, wider):
    wrong = dataclasses.replace(prepare(WIDER, corpus).descriptor, known_answer=1).model_file()
    with boot() as board:
        board.start_model(wrong)
        status = board.status()
        assert (status["known_answer"], set(status["notices"])) == ("failed", {"selftest"})
        board.start_model(wider, "0000000c")
        assert board.status()["known_answer"] == "passed"


@pytest.mark.parametrize(
    ("spoil", "code", "words"),
    [
        (lambda model: flipped(model, 40), "bad-model", "CRC|damaged"),
        (lambda model: model[:100], "bad-model", "damaged"),
        (lambda model: model[: model.index(b'{"')], "bad-model", "no recipe"),
        (lambda model: patched(model, 4, 99), "bad-model", "release|version"),
        (lambda model: with_field(model, "width", 6), "bad-model", "width"),
        (lambda model: with_field(model, "blocks", 3), "bad-model", "tensor"),
        (lambda model: model, "no-memory", "no room for [0-9]+ bytes"),
    ],
    ids=["flipped", "cut short", "bare", "later", "out of range", "inconsistent", "too big"],
)
@pytest.mark.parametrize("spare", [0, 4096])
def test_a_bad_model_is_refused_and_the_run_kept(
    boot, flash, undisturbed, planned_ram, wider, spare, spoil, code, words
):
    with boot(ram=planned_ram + spare, wait=True) as board:
        board.start(checkpoint_every=20)
        board.run(until=21)
        refusal = board.start_model(spoil(wider))
        assert refusal["code"] == code and re.search(words, refusal["message"])
        status = board.status()
        assert (status["state"], status["run"], status["notices"]) == ("training", "0000000a", {})
        assert int(status["step"]) >= 20
        board.run()
    assert flash.outcome() == undisturbed


def test_a_model_of_readings_is_not_given_text(boot):
    recipe = SoilTask().simulated().fit(SOIL)
    with boot() as board:
        assert "for readings" in board.start_model(Descriptor(recipe, 1).model_file())["message"]


def test_weights_are_only_kept_for_the_same_shapes(boot, flash, corpus, wider):
    calmer = prepare(MINIATURE.replace(dropout=0.0), corpus).descriptor.model_file()
    with boot() as board:
        board.run()
        assert board.start_model(wider, **{"continue": 1})["code"] == "bad-model"
        assert board.start_model(calmer, **{"continue": 1}).word == "ok"
        board.run()
    assert read_stored_run(flash.files()).continued


@pytest.mark.parametrize("damage", ["missing", "flipped"])
def test_a_run_that_has_lost_its_model_resumes_when_that_is_sent(
    bare_program, flash, half_done, undisturbed, wider, damage
):
    files = dict(half_done)
    model = files.pop("model0")
    flash.write(files | ({"model0": flipped(model, 50)} if damage == "flipped" else {}))
    with Rig(bare_program, flash) as board:
        board.upload(wider, "model")
        status = board.status()
        assert (status["state"], status["lacks_model"]) == ("foreign", "1")
        board.upload(model, "model")
        assert board.status()["resumed_from_step"] == "40"
    with Rig(bare_program, flash) as board:
        board.run()
    assert flash.outcome() == undisturbed
