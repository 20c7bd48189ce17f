"""Every later version must resume format_1/: a board's files, cut off at step 45 of 64.

Never write these files again. A new format gets a folder of its own.
"""

import itertools
from pathlib import Path

import numpy as np
import pytest

from qapla.board.stored import read_stored_run
from qapla.engine.export import prepare
from qapla.tasks.text.engine import HostEngine
from support.firmware_build import build_rig
from support.firmware_rig import TEARS, PowerCut, Rig

FOLDER = Path(__file__).with_name("format_1")
FILES = {path.stem: path.read_bytes() for path in FOLDER.glob("*.bin")}


def test_the_host_reads_it():
    run = read_stored_run(FILES)
    assert (run.state, run.step, run.best_step, run.notes) == ("training", 40, 32, ())
    assert (run.recipe.name, run.recipe.steps, run.examples.extra) == (
        "miniature",
        64,
        "ok\nčŋ\n中\n",
    )
    assert run.history.losses.tolist() == np.loadtxt(FOLDER / "losses.txt", "f4")[:40].tolist()


def assert_finishes(program, flash, model=None):
    with Rig(program, flash) as board:
        if model and board.status()["lacks_model"] == "1":
            assert board.upload(model, "model").word == "ok"
        board.run()
        status = board.status()
    assert (status["state"], status["resumed_from_step"]) == ("finished", "40")
    assert not status["notices"]
    run = read_stored_run(flash.files())
    assert run.history.losses.tolist() == np.loadtxt(FOLDER / "losses.txt", "f4").tolist()
    assert (
        run.weights.tobytes() == HostEngine(run.recipe, run.examples).train().best_weights.tobytes()
    )


def test_firmware_with_its_recipe_built_in_finishes_it(flash):
    stored = read_stored_run(FILES)
    flash.write(FILES)
    assert_finishes(build_rig(prepare(stored.recipe, stored.examples)), flash)


def test_any_firmware_keeps_it_to_be_read(bare_program, flash):
    flash.write(FILES)
    with Rig(bare_program, flash) as board:
        board.run()
        assert (board.status()["state"], board.status()["step"]) == ("foreign", "40")
        assert [board.read(name) for name in ("run", "text", "best", "history")] == [
            FILES[name] for name in ("run", "text0", "best", "history")
        ]
    assert flash.files() | {"boots": FILES["boots"]} == FILES


@pytest.mark.parametrize("tear", range(len(TEARS)), ids=TEARS)
def test_any_firmware_finishes_it_once_it_has_the_model(bare_program, flash, tear):
    stored = read_stored_run(FILES)
    model = prepare(stored.recipe, stored.examples).descriptor.model_file()
    for operation in itertools.count(1):
        flash.write(FILES)
        try:
            with Rig(bare_program, flash, cut=(operation, tear), wait=True) as board:
                board.upload(model, "model")
            break
        except PowerCut:
            pass
        finally:
            assert_finishes(bare_program, flash, model)
    assert operation > 5
