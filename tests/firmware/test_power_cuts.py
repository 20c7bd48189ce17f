"""Power fails at every program and erase, and the run still ends as if it had not."""

import dataclasses
import functools
import random
from contextlib import suppress

import numpy as np
import pytest

from qapla.board.exchanges import input_hash
from qapla.board.stored import init_file, init_hash, read_stored_run
from qapla.engine.export import prepare
from qapla.engine.init import Init
from qapla.tasks.text.engine import HostEngine
from support.firmware_rig import MINIATURE, NO_RUN, TEARS, Flash, PowerCut, Rig

every_tear = pytest.mark.parametrize("tear", range(len(TEARS)), ids=TEARS)


def each_cut(boot, flash, scenario, tear, **options):
    """Runs the scenario once for each of its flash operations, cutting the power in that one."""
    before = flash.image
    with boot(**options) as board:
        scenario(board)
    print(f"{board.operations} cuts")
    for operation in range(1, board.operations + 1):
        flash.image = before
        with pytest.raises(PowerCut), boot(cut=(operation, tear), **options) as board:
            scenario(board)
        yield operation


def uncut_outcome(boot, flash, scenario):
    """What the scenario leaves if the power holds. The flash is then put back as it was."""
    before = flash.image
    with boot() as board:
        scenario(board)
    outcome = flash.outcome()
    flash.image = before
    return outcome


def finish_alone(boot):
    """A power cut is no damage, so the board must have nothing to complain of."""
    with boot() as board:
        status = board.status()
        assert not status["notices"]
        board.run()
    return status


@every_tear
@pytest.mark.parametrize("spare_ram", [0, 1 << 20])
def test_a_whole_run(boot, flash, undisturbed, planned_ram, spare_ram, tear):
    with boot(wait=True) as board:
        board.start(checkpoint_every=12)
    resumed_from = []
    for operation in each_cut(boot, flash, Rig.run, tear, ram=planned_ram + spare_ram):
        status = finish_alone(boot)
        resumed_from.append(int(status["checkpoint_step"]))
        assert flash.outcome() == undisturbed, operation
    # Starting over would give the same bits too: no cut may cost a checkpoint that was complete.
    assert resumed_from == sorted(resumed_from)
    assert {0, 12, 24, 36, 48, 60} <= set(resumed_from)
    assert len(resumed_from) >= 200


@every_tear
def test_the_first_boot_on_blank_flash(boot, flash, undisturbed, tear):
    for operation in each_cut(boot, flash, lambda board: None, tear):
        finish_alone(boot)
        assert flash.outcome() == undisturbed, operation


@every_tear
def test_an_upload_that_continues_leaves_the_old_run_or_the_new(
    boot, flash, undisturbed, other_corpus, tear
):
    def replace(board):
        board.ok("pulled", run=board.status()["run"])
        assert board.upload(other_corpus.image()).word == "ok"
        board.start(text="upload", steps=8, checkpoint_every=4, samples=2, **{"continue": 1})
        board.run()

    finish_alone(boot)
    continued = uncut_outcome(boot, flash, replace)

    replaced = []
    for operation in each_cut(boot, flash, replace, tear):
        replaced.append(finish_alone(boot)["continued"] == "1")
        assert flash.outcome() == (continued if replaced[-1] else undisturbed), operation
    assert replaced == sorted(replaced)
    assert set(replaced) == {False, True}


@every_tear
def test_a_change_of_model_leaves_the_old_run_or_the_new(
    boot, flash, undisturbed, other_corpus, tear
):
    recipe = MINIATURE.replace(width=4, steps=8, evaluations=2)
    model = prepare(recipe, other_corpus).descriptor.model_file()

    def replace(board):
        assert board.upload(other_corpus.image()).word == "ok"
        assert board.start_model(model, text="upload", checkpoint_every=4, samples=2).word == "ok"
        board.run()

    finish_alone(boot)
    changed = uncut_outcome(boot, flash, replace)

    replaced = []
    for operation in each_cut(boot, flash, replace, tear):
        replaced.append(finish_alone(boot)["model"] == input_hash(model))
        assert flash.outcome() == (changed if replaced[-1] else undisturbed), operation
    assert replaced == sorted(replaced)
    assert set(replaced) == {False, True}


@pytest.mark.slow
@every_tear
@pytest.mark.parametrize("is_stream", [False, True], ids=["lines", "stream"])
def test_a_blend_counts_its_text_again(bare_program, flash, corpus, is_stream, tear):
    boot = functools.partial(Rig, bare_program, flash)
    recipe = MINIATURE.replace(head="blend")
    corpus = dataclasses.replace(corpus, is_stream=is_stream)
    model = prepare(recipe, corpus).descriptor.model_file()

    def train(board):
        assert board.upload(corpus.image()).word == "ok"
        assert board.start_model(model, text="upload", checkpoint_every=12, samples=2).word == "ok"
        board.run()

    blank = flash.image
    with boot() as board:
        train(board)
    whole = flash.outcome()
    on_host = HostEngine(recipe, corpus).train().best_weights
    assert read_stored_run(flash.files()).weights.tobytes() == on_host.tobytes()
    flash.image = blank

    resumed_from = set()
    for operation in each_cut(boot, flash, train, tear):
        with boot() as board:
            status = board.status()
            if status["run"] == NO_RUN:
                train(board)
            else:
                assert not status["notices"]
                resumed_from.add(int(status["checkpoint_step"]))
                board.run()
        assert flash.outcome() == whole, operation
    assert {0, 12, 24, 36, 48, 60} <= resumed_from


@every_tear
def test_an_erase(boot, flash, half_done, undisturbed, tear):
    flash.write(half_done)
    for operation in each_cut(
        boot, flash, lambda board: board.ok("erase", run="0000000a"), tear, wait=True
    ):
        with boot(wait=True) as board:
            assert board.status()["run"] in ("0000000a", NO_RUN)
            board.run()
        with boot() as board:
            board.run()
        assert flash.outcome() == undisturbed, operation


@pytest.mark.parametrize("runs", [10, pytest.param(500, marks=pytest.mark.slow)])
def test_cut_after_cut(program, tmp_path, undisturbed, runs):
    """Cuts also fall in the recovery from the last one, on flash small enough to be reused."""
    cuts = 0
    for seed in range(runs):
        dice, flash = random.Random(seed), Flash(tmp_path / "flash", blocks=24)
        with Rig(program, flash, wait=True) as board:
            board.start(checkpoint_every=dice.choice([3, 7, 16]))
        for _ in range(1000):
            cut = (dice.randint(1, dice.choice([10, 120])), dice.randrange(len(TEARS)))
            with suppress(PowerCut), Rig(program, flash, cut=cut) as board:
                board.run()
                assert not board.status()["notices"]
                break
            cuts += 1
        assert flash.outcome() == undisturbed, seed
    print(f"{cuts} cuts")
    assert cuts >= 5 * runs


@every_tear
def test_uploaded_weights_leave_the_old_run_or_the_new(boot, flash, undisturbed, export, tear):
    init = Init(np.random.default_rng(1).normal(0, 0.1, export.layout.parameters).astype("f4"))
    named = f"{init_hash(init):08x}"

    def replace(board):
        board.ok("pulled", run=board.status()["run"])
        assert board.upload(init_file(init), "weights", named).word == "ok"
        board.start(weights=named, steps=8, checkpoint_every=4, samples=2)
        board.run()

    finish_alone(boot)
    given = uncut_outcome(boot, flash, replace)

    replaced = []
    for operation in each_cut(boot, flash, replace, tear):
        in_dump = read_stored_run(flash.files() | {"text0": export.examples.image()}).init
        replaced.append(finish_alone(boot)["continued"] == "1")
        assert flash.outcome() == (given if replaced[-1] else undisturbed), operation
        assert (in_dump and in_dump.sha256) == (init.sha256 if replaced[-1] else None)
        assert "init" not in flash.files()
    assert replaced == sorted(replaced)
    assert set(replaced) == {False, True}
