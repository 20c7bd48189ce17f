"""Power fails at every program and erase, and the run still ends as if it had not."""

import random
from contextlib import suppress

import pytest

from qapla.export.corpus_image import corpus_image
from support.firmware_rig import NO_RUN, TEARS, Flash, PowerCut, Rig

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


def finish_alone(boot):
    """A power cut is no damage, so the board must have nothing to complain of."""
    with boot() as board:
        status = board.status()
        assert not status["notices"]
        board.run()
    return status


@every_tear
def test_a_whole_run(boot, flash, undisturbed, tear):
    with boot(wait=True) as board:
        board.start(checkpoint_every=16)
    resumed_from = []
    for operation in each_cut(boot, flash, Rig.run, tear):
        status = finish_alone(boot)
        resumed_from.append(int(status["checkpoint_step"]))
        assert flash.outcome() == undisturbed, operation
    # Starting over would give the same bits too: no cut may cost a checkpoint that was complete.
    assert resumed_from == sorted(resumed_from)
    assert {0, 16, 32, 48} <= set(resumed_from)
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
        assert board.upload(corpus_image(other_corpus)).word == "ok"
        board.start(text="upload", steps=8, checkpoint_every=4, samples=2, **{"continue": 1})
        board.run()

    finish_alone(boot)
    before = flash.image
    with boot() as board:
        replace(board)
    continued = flash.outcome()
    flash.image = before

    replaced = []
    for operation in each_cut(boot, flash, replace, tear):
        replaced.append(finish_alone(boot)["continued"] == "1")
        assert flash.outcome() == (continued if replaced[-1] else undisturbed), operation
    assert replaced == sorted(replaced)
    assert set(replaced) == {False, True}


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
