"""Damaged, foreign, full and unreadable flash."""

import dataclasses
import itertools
import random

import numpy as np
import pytest

from qapla.board.stored import (
    parse_checkpoint,
    parse_history,
    parse_model,
    parse_run,
    read_stored_run,
)
from qapla.engine.export import prepare
from qapla.errors import QaplaError
from support.firmware_build import build_rig
from support.firmware_rig import BLOCK, MINIATURE, Flash, Rig, flipped, patched, resealed


def without_boot_count(files):
    return {name: data for name, data in files.items() if name != "boots"}


def test_a_reset_resumes_from_the_newest_checkpoint(boot, flash, half_done, undisturbed):
    flash.write(half_done)
    with boot() as board:
        board.run()
    with boot() as board:
        status = board.status()
    assert (status["state"], status["resumed_from_step"], status["boots"]) == (
        "finished",
        "40",
        "3",
    )
    assert flash.outcome() == undisturbed


@pytest.mark.parametrize(
    ("damage", "recovery", "step"),
    [
        ({"checkpoint1": 5000}, "older-checkpoint", 20),
        ({"checkpoint1": 4}, "older-checkpoint", 20),
        ({"checkpoint1": 32}, "older-checkpoint", 20),
        ({"checkpoint0": 5000}, "older-checkpoint", 40),
        ({"history": -20}, "older-checkpoint", 20),
        ({"history": 20}, "restarted", 0),
        ({"best": 100}, "restarted", 0),
        ({"checkpoint0": -1, "checkpoint1": 200}, "restarted", 0),
    ],
    ids=str,
)
def test_damage_falls_back_and_says_so(boot, flash, half_done, undisturbed, damage, recovery, step):
    flash.write(half_done | {name: flipped(half_done[name], at) for name, at in damage.items()})
    with boot() as board:
        status = board.status()
        board.run()
    assert (status["recovery"], int(status["resumed_from_step"])) == (recovery, step)
    assert set(status["notices"]) == {"recovery"}
    assert [event["code"] for event in board.seen("notice")] == ["recovery"]
    assert flash.outcome() == undisturbed


@pytest.mark.parametrize(
    ("name", "offset"),
    [
        pytest.param("checkpoint1", 4, id="a later format"),
        pytest.param("checkpoint1", 12, id="another layout"),
        pytest.param("checkpoint0", 16, id="another text"),
        pytest.param("checkpoint1", 20, id="other settings"),
        pytest.param("best", 12, id="another run's model"),
        pytest.param("run", 5, id="a later record"),
        pytest.param("run", None, id="no record"),
    ],
)
def test_foreign_files_are_neither_loaded_nor_destroyed(
    boot, flash, half_done, undisturbed, name, offset
):
    files = {key: data for key, data in half_done.items() if key != name}
    if offset:
        files[name] = resealed(patched(half_done[name], offset, 4))
    flash.write(files)
    with boot() as board:
        board.run()
        status = board.status()
        assert (status["state"], set(status["notices"])) == ("foreign", {"foreign"})
        assert board.refusal("generate") == "no-model"
        assert (
            board.refusal("start", run="0000000b", replaces=status["run"], resume=1) == "occupied"
        )
        board.ok("bench", steps=1)
        assert board.read("history") == files["history"]
        assert without_boot_count(flash.files()) == without_boot_count(files)
        board.start("0000000b", overwrite=1)
        board.run()
    assert flash.outcome() == undisturbed


def test_a_run_outlives_the_header_that_it_came_from(
    flash, half_done, undisturbed, other_corpus, corpus
):
    text = dataclasses.replace(other_corpus, extra=corpus.extra)
    program = build_rig(prepare(MINIATURE.replace(width=12, seed=2), text))
    flash.write(half_done)
    with Rig(program, flash, firmware="f2") as board:
        board.run()
    assert flash.outcome() == undisturbed


def test_a_run_that_is_flashed_over_before_any_result_gives_way(boot, bare_program, flash):
    with boot() as board:
        board.run(until=3)
    with pytest.raises(QaplaError, match="saved nothing yet"):
        read_stored_run(flash.files())
    with Rig(bare_program, flash, firmware="f2") as board:
        assert board.status()["state"] == "idle"


@pytest.mark.parametrize("blocks", range(2, 20))
def test_full_flash_is_reported_and_training_continues(program, tmp_path, undisturbed, blocks):
    flash = Flash(tmp_path / "flash", blocks)
    with Rig(program, flash, wait=True) as board:
        board.start(checkpoint_every=16)
        board.run()
        status = board.status()
        history, model = parse_history(board.read("history")), parse_model(board.read("best"))
        assert parse_run(board.read("run")).token == 10
    assert status["state"] == "finished"
    if status["lost_rows"] == "0":
        assert history.history.losses.view(np.uint32).tolist() == undisturbed["losses"]
    else:
        assert blocks < 4  # with any room to spare, history comes before checkpoints
    if status["storage"] == "full":
        assert "full" in status["notices"]["storage"]
        assert (model.best_step, model.val_bpc) in undisturbed["validation"]
    else:
        assert blocks > 12
        assert flash.outcome() == undisturbed


def test_rows_that_flash_cannot_take_are_counted(program, tmp_path):
    with Rig(program, Flash(tmp_path / "flash", 8), wait=True) as board:
        board.start(steps=3000, samples=0)
        board.run()
        status, journal = board.status(), parse_history(board.read("history"))
    assert status["state"] == "finished"
    assert journal.history.steps[-1] == 3000
    missing = 3000 - len(journal.history.steps)
    assert 0 < missing <= int(status["lost_rows"]) <= missing + 2 * MINIATURE.evaluations


@pytest.mark.parametrize("where", [0, BLOCK + 600, 47 * BLOCK + 4000])
def test_only_blank_flash_is_formatted_unasked(boot, flash, undisturbed, where):
    somebodys = flash.image[:where] + random.Random(0).randbytes(600 if where == 0 else 1)
    flash.image = somebodys = somebodys.ljust(len(flash.image), b"\xff")
    with boot() as board:
        board.run()
        status = board.status()
        assert (status["state"], status["storage"]) == ("finished", "unmountable")
        assert parse_model(board.read("best")).weights.tobytes() == undisturbed["weights"]
        assert board.refusal("upload", size=100, text="00000001") == "storage"
        assert flash.image == somebodys
        board.ok("erase", run=status["run"])
        board.start()
        board.run()
    assert flash.outcome() == undisturbed


def test_saves_are_twenty_times_their_cost_apart(boot):
    with boot(wait=True) as board:
        board.order("pace", 20_000)
        board.start(steps=2000, samples=0)
        saves = []
        while board.status()["state"] == "training":
            board.order("poll", 1)
            saves += [(board.ms, event.integer("ms")) for event in board.seen("checkpoint")]
            board.events.clear()
    *periodic, _final = saves
    assert len(periodic) >= 5
    for (ended, cost), (next_ended, next_cost) in itertools.pairwise(periodic):
        assert 20 * cost - 100 <= next_ended - next_cost - ended <= 21 * cost + 500


def test_a_short_run_writes_its_results_after_its_last_sample(boot, flash):
    with boot() as board:
        while len([event for event in board.seen("sample") if event["step"] == "64"]) < 16:
            board.order("poll", 1)
        assert set(flash.files()) == {"boots", "run", "history"}
        board.run()
    assert [event["step"] for event in board.seen("checkpoint")] == ["64"]
    last = parse_checkpoint(flash.files()["checkpoint0"])
    assert (last.state, last.floats.size) == ("finished", 0)


def test_no_checkpoint_is_saved_just_before_the_end(boot, flash):
    for steps in range(200, 320, 10):
        flash.write({})
        with boot(wait=True) as board:
            board.order("pace", 20_000)
            board.start(steps=steps, samples=0)
            board.run()
        *_, before, last, _end = [0, *(event.integer("step") for event in board.seen("checkpoint"))]
        assert 2 * (steps - last) >= last - before
