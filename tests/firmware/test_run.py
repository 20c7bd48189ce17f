"""The course of a run, and what may be asked of the board meanwhile."""

import zlib

import numpy as np
import pytest

from qapla.board.frames import REQUEST, encode, exact_float
from qapla.board.stored import parse_history, parse_model, read_stored_run
from qapla.tasks.text.engine import HostEngine
from support.boards import awkward_corpus
from support.firmware_rig import MINIATURE, NO_RUN, Rig, flipped, patched, resealed

CONTINUE = {"continue": 1}


@pytest.fixture(scope="module")
def host(corpus):
    engine = HostEngine(MINIATURE, corpus)
    return engine, engine.train()


def test_a_board_left_alone_gives_the_host_engines_bits(undisturbed, host):
    engine, run = host
    assert undisturbed["losses"] == run.losses.view(np.uint32).tolist()
    assert undisturbed["validation"] == list(run.val_bpc.items())
    assert undisturbed["best"] == (run.best_step, run.val_bpc[run.best_step], run.test_bpc)
    assert undisturbed["weights"] == run.best_weights.tobytes()
    final, stages = undisturbed["samples"]
    assert [each.text for each in final] == engine.sample(16, seed=1701, weights=run.best_weights)
    assert [each.step for each in stages] == [0, 1, 4, *range(8, 64, 8)]


def test_the_best_model_is_not_simply_the_last(boot, flash, corpus):
    wild = ({"learning_rate": 3.0, "muon_rate": 3.0, "steps": 8, "seed": n} for n in range(20))
    runs = ((each, HostEngine(MINIATURE.replace(**each), corpus).train()) for each in wild)
    settings, expected = next((each, run) for each, run in runs if run.best_step < 8)
    with boot() as board:
        board.start(**settings)
        board.run()
    run = read_stored_run(flash.files())
    assert (run.best_step, run.test_bpc) == (expected.best_step, expected.test_bpc)
    assert run.weights.tobytes() == expected.best_weights.tobytes()


def test_a_finished_board_keeps_generating(boot):
    with boot() as board:
        board.run()
    with boot() as board:
        board.order("poll", 600)
    assert len({event["text"] for event in board.seen("sample")}) >= 3
    assert board.frames >= board.ms // 1200


@pytest.mark.parametrize("prompt", ["", '"q" %40 @<1 中', "𝔸中č" * 40])
def test_generation_is_the_host_engines(boot, host, prompt):
    engine, run = host
    order = {"prompt": prompt, "temperature": 0.7, "seed": 9, "length": 400}
    with boot() as board:
        board.run()
        lines = board.generate(count=4, **order)
        assert board.generate(first=3, **order) == lines[3:]
        assert board.refusal("generate", prompt="okZ") == "alphabet"
    assert lines == engine.sample(4, weights=run.best_weights, **order)


@pytest.mark.parametrize(("polls", "spare_ram"), [(1, 0), (4, 0), (29, 0), (4, 1 << 20)])
def test_questions_at_any_moment_change_nothing(
    boot, flash, undisturbed, planned_ram, polls, spare_ram
):
    with boot(ram=planned_ram + spare_ram) as board:
        for turn in range(3000):
            if board.status()["state"] == "finished":
                break
            board.read("history")
            board.read("screen")
            if turn % 40 == 7:
                board.generate(length=5)
            if turn % 90 == 50:
                board.read("best")
            if turn % 150 == 11:
                board.ok("bench", steps=1)
            board.order("poll", polls)
    assert flash.outcome() == undisturbed


def test_nobody_reading_never_holds_training_up(boot, flash):
    blank, times = flash.image, []
    for deaf in (0, 1):
        flash.image = blank
        with boot() as board:
            board.order("deaf", deaf)
            board.run()
            times.append(board.ms)
            board.send(encode(REQUEST, 1, "read", {"name": "checkpoint", "size": 65536}))
    assert times[0] == times[1]
    assert board.ms - times[1] < 500  # one wait, not one for each line


def test_probing_gives_the_host_engines_tensors_and_harms_nothing(boot, flash, undisturbed, corpus):
    def expected(step):
        engine = HostEngine(MINIATURE, corpus)
        for _ in range(step - 1):
            engine.step()
        loss = engine.find_gradients()
        spans = [slice(t.offset, t.offset + int(np.prod(t.shape))) for t in engine.layout.tensors]
        arrays = (engine.weights, engine.gradients)
        return loss, [[f"{zlib.crc32(array[span]):08x}" for array in arrays] for span in spans]

    with boot() as board:
        board.run(until=35)
        for step in (7, 8, 50, 1):
            board.ask("probe", step=step)
            board.run()
            *tensors, ok = board.ask("probe", step=step)
            checksums = [[line["weights"], line["gradients"]] for line in tensors]
            assert (exact_float(ok["loss"]), checksums) == expected(step)
        assert board.refusal("probe", step=65) == "bad-request"
        board.order("poll", 310)  # the host has gone, and 30 s pass
        status = board.status()
        assert (status["state"], status["resumed_from_step"]) == ("training", "0")
        assert int(status["step"]) >= 35
        board.run()
    assert flash.outcome() == undisturbed


def test_a_divergence_before_any_evaluation_keeps_the_first_weights(boot, flash, corpus):
    recipe = MINIATURE.replace(learning_rate=1e30, muon_rate=1e30)
    engine = HostEngine(recipe, corpus)
    first = engine.weights.tobytes()
    step = engine.train().diverged_at
    with boot() as board:
        board.start(learning_rate=1e30, muon_rate=1e30)
        board.run()
    with boot() as board:
        status = board.status()
        assert board.generate()
    assert (status["state"], int(status["diverged_step"])) == ("diverged", step)
    assert f"step {step}" in status["notices"]["diverged"]
    run = read_stored_run(flash.files())
    assert (run.best_step, run.weights.tobytes()) == (0, first)
    assert run.history.steps.tolist() == list(range(1, step))


def test_a_later_divergence_keeps_the_best_model(boot, flash, half_done):
    files = half_done | {
        "checkpoint1": resealed(patched(half_done["checkpoint1"], 160, 0x7FC00000))
    }
    flash.write(files)
    with boot() as board:
        board.run()
        status = board.status()
    assert status["state"] == "diverged"
    assert 40 < int(status["diverged_step"]) < 48
    assert flash.files()["best"] == files["best"]


def test_who_may_replace_a_run(boot):
    def refusal(board):
        return board.refusal("start", run="000000ff", replaces=board.status()["run"])

    with boot() as board:
        assert board.status()["replaceable"] == "1"
    with boot(firmware="f2") as board:
        assert refusal(board) == "occupied"  # begun by the board, but on another flashing
    with boot() as board:
        board.start("00000001", seed=1)
        assert refusal(board) == "occupied"
        assert board.ok("pulled", run="00000001")["pulled"] == "0"  # it has more to give
        board.run()
        assert refusal(board) == "occupied"
        board.ok("pulled", run="00000001")
    with boot() as board:
        board.start("00000002", seed=2)
        assert board.start("00000003", seed=2, resume=1)["run"] == "00000002"
        assert board.refusal("start", run="00000003", replaces="00000002", resume=1) == "occupied"
        board.start("00000003", overwrite=1)


def test_late_repeats_do_no_harm(boot, flash, undisturbed):
    first = {"run": "00000001", "replaces": NO_RUN, "overwrite": 1, "seed": 1}
    second = {"run": "00000002", "replaces": NO_RUN, "overwrite": 1}
    with boot(wait=True) as board:
        board.ok("start", **first)
        board.ok("erase", run="00000001")
        board.ok("erase", run="00000001")
        assert board.refusal("start", **first) == "stale"
        board.ok("start", **second)
        board.run(until=30)
        assert board.refusal("start", **first) == "stale"
        assert board.refusal("erase", run="00000001") == "stale"
        board.ok("start", **second)
        assert int(board.status()["step"]) >= 30
        board.run()
    assert flash.outcome() == undisturbed


def test_a_stand_in_waits_for_the_host(boot, flash, half_done):
    flash.write(half_done)
    with boot(wait=True) as board:
        board.ok("bench", steps=1)
        board.run()
        assert (board.status()["state"], board.status()["step"]) == ("paused", "40")
        assert board.start("0000000b", resume=1)["resumed"] == "1"
        assert board.status()["state"] == "training"


@pytest.mark.parametrize("keep_weights", [0, 1])
def test_uploaded_text_is_learned_as_the_host_would(boot, flash, host, other_corpus, keep_weights):
    recipe = MINIATURE.replace(steps=20)
    engine = HostEngine(recipe, other_corpus)
    engine.reset(host[1].best_weights if keep_weights else None)
    with boot() as board:
        board.run()
        assert board.upload(other_corpus.image()).word == "ok"
        board.start(text="upload", steps=20, **{"continue": keep_weights})
        board.run()
        losses = parse_history(board.read("history")).history.losses
        weights = parse_model(board.read("best")).weights
    expected = engine.train()
    assert losses.tobytes() == expected.losses.tobytes()
    assert weights.tobytes() == expected.best_weights.tobytes()
    assert read_stored_run(flash.files()).examples.train == other_corpus.train


def test_a_refused_text_leaves_the_run_alone(boot, flash, undisturbed, planned_ram):
    unrelated = awkward_corpus(words=["ab", "ba", "c", "dd"]).image()
    large = awkward_corpus(lines=600).image()
    with boot(ram=planned_ram) as board:
        board.run(until=21)
        order = {"run": "0000000b", "replaces": board.status()["run"], "text": "upload"}
        assert board.refusal("start", **order) == "missing"
        assert board.upload(unrelated[:12] + b"hash" + unrelated[16:])["code"] == "bad-text"
        assert board.upload(flipped(unrelated, 0))["code"] == "bad-text"
        assert board.upload(unrelated + bytes(200_000))["code"] == "storage"
        board.upload(unrelated)
        assert board.refusal("start", **order, **CONTINUE) == "alphabet"
        board.upload(large)
        assert board.refusal("start", **order) == "no-memory"
        assert not board.status()["notices"]
        board.run()
    assert flash.outcome() == undisturbed


def test_each_socket_has_its_own_line(boot):
    first, second = (encode(REQUEST, number, "status", {}) for number in (1, 2))
    with boot() as board:
        assert not board.send(b"ets Jul 29 2019\r\n@>9 erase" + first[:9], channel=0)
        assert {line.number for line in board.send(second[:-1] + b"\r\n", channel=1)} == {2}
        assert {line.number for line in board.send(first[9:], channel=0)} == {1}


@pytest.mark.parametrize(
    ("command", "fields"),
    [
        ("reboot", {}),
        ("status", {"verbose": 1}),
        ("read", {"name": "boots"}),
        ("read", {"name": "run", "at": 2**32}),
        ("generate", {"temperature": -1.0}),
        ("generate", {"temperature": float("nan")}),
        ("erase", {}),
        ("start", {"run": "00000001", "replaces": NO_RUN, "steps": 0}),
        ("start", {"run": "00000001", "replaces": NO_RUN, "steps": "-5"}),
        ("start", {"run": NO_RUN, "replaces": NO_RUN}),
    ],
    ids=str,
)
def test_a_bad_request_is_refused(boot, command, fields):
    with boot(wait=True) as board:
        assert board.refusal(command, **fields) == "bad-request"
        assert board.status()["state"] == "idle"


@pytest.mark.parametrize("rate", [0.0, 1e-30, 0.00123, 0.025, 999.99, 31415.9, 1e30])
def test_floats_are_exact_and_legible(boot, rate):
    with boot(wait=True) as board:
        board.start(learning_rate=rate)
        field = board.status()["learning_rate"]
    assert exact_float(field) == np.float32(rate)
    assert float(field.partition("/")[0]) == pytest.approx(rate, rel=1e-4, abs=0)


def test_a_whole_run_under_the_sanitizers(sanitized_program, flash, undisturbed):
    with Rig(sanitized_program, flash) as board:
        board.run(until=40)
        board.ok("bench", steps=1)
        board.run()
    assert flash.outcome() == undisturbed
