"""Every later version must take up format_1/: a board's files, cut off at step 45 of 64.

Never write these files again. A new format gets a folder of its own.
"""

from pathlib import Path

import numpy as np

from qapla.board.stored import read_stored_run
from qapla.prepare import prepare
from support.firmware_build import build_rig
from support.firmware_rig import Rig

FOLDER = Path(__file__).with_name("format_1")
FILES = {path.stem: path.read_bytes() for path in FOLDER.glob("*.bin")}


def test_the_host_reads_it():
    run = read_stored_run(FILES)
    assert (run.state, run.step, run.best_step, run.notes) == ("training", 40, 32, ())
    assert (run.recipe.name, run.recipe.steps, run.corpus.extra) == (
        "miniature",
        64,
        "ok\nčŋ\n中\n",
    )
    assert run.history.losses.tolist() == np.loadtxt(FOLDER / "losses.txt", "f4")[:40].tolist()


def test_the_firmware_finishes_it(flash, tmp_path):
    stored = read_stored_run(FILES)
    program = build_rig(prepare(stored.recipe, stored.corpus, tmp_path / "export"))
    flash.write(FILES)
    with Rig(program, flash) as board:
        board.run()
        status = board.status()
    assert (status["state"], status["resumed_from_step"], status["notices"]) == (
        "finished",
        "40",
        {},
    )
    # A later engine may round differently; any state that is misread shows far above this.
    losses = read_stored_run(flash.files()).history.losses
    np.testing.assert_allclose(losses, np.loadtxt(FOLDER / "losses.txt"), rtol=0, atol=1e-4)
