"""A rig whose soil probe replays a field, and the node on the host that must agree with it."""

import numpy as np

from qapla.board.stored import read_stored_run
from qapla.engine.export import prepare
from qapla.options import Options
from qapla.tasks.readings.readings import HEADER, HOURLY
from qapla.tasks.soil import SOIL, SoilTask
from qapla.tasks.soil.forecaster import Forecaster

LESSON = 15 * 24
DRY_AT = 22.5
FORECAST = 7  # the kind of packet


def watered_field(days):
    """It is watered every five to eight days, and dries to about DRY_AT."""
    random = np.random.RandomState(0)
    since = np.concatenate([np.arange(hours) for hours in random.randint(120, 200, days)])
    water = 20 + 12 * np.exp(-since[: 24 * days] / 90)
    return (water + 0.02 * random.standard_normal(len(water))).astype(np.float32)


def probe_file(water):
    return HEADER.pack(b"QPRD", 1, 2, 1, 0, HOURLY, 0, 0) + np.asarray(water, "<f4").tobytes()


def plug(flash, water):
    """Gives the board a probe that replays these readings from its next boot."""
    flash.write(flash.files() | {"sensor": probe_file(water)})


def sense(board, dry_at=None):
    plan = SoilTask().collection(Options(collect=f"{LESSON}h", dry_at=dry_at))
    assert board.upload(plan.image()).word == "ok"
    model = prepare(plan.fit(SOIL), plan, "N4").descriptor.model_file()
    assert board.start_model(model, text="upload").word == "ok"


def forecasts(board):
    return [packet for packet in board.packets if packet[0] == FORECAST]


def twin(flash):
    """The host's node after the lesson of the run that is stored."""
    run = read_stored_run(flash.files())
    node = Forecaster(run.recipe, run.examples)
    node.learn(run.examples.frames, run.weights)
    return node


def packets_of(node, water, holds=False):
    """An infinite reading is a power cut."""
    found = []
    for reading in np.asarray(water, np.float32)[:, None]:
        outlooks = node.watch(reading, holds)
        if np.isfinite(outlooks.values).any() or outlooks.advice[0]:
            found.append(bytes(node.state.packet))
    return found
