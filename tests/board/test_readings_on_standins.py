"""Readings give the host's bits on both stand-ins."""

import pytest

from qapla.board import start_standin
from qapla.board.frames import exact_float
from qapla.data.readings import split_recording
from qapla.engine.export import prepare
from qapla.errors import QaplaError
from qapla.tasks import ALL_PRESETS
from qapla.tasks.machine import simulated_machine
from qapla.tasks.readings.engine import ReadingsEngine
from qapla.tasks.soil import simulated_field
from support.boards import train
from support.xtensa import needs_xtensa


@pytest.mark.parametrize("kind", ["virtual", pytest.param("xtensa", marks=needs_xtensa)])
@pytest.mark.parametrize("job", ["vibration", "soil"])
def test_the_curve_weights_and_threshold_are_the_hosts(tmp_path, kind, job):
    readings = split_recording(simulated_field(30) if job == "soil" else simulated_machine(55), job)
    recipe = ALL_PRESETS[job].replace(steps=6, evaluations=2)
    with start_standin(kind, prepare(recipe, readings, "N4"), tmp_path / "flash") as board:
        run, sensor = train(board, recipe), board.status().sensor
        with pytest.raises(QaplaError, match="readings, not text"):
            board.generate()
    engine = ReadingsEngine(recipe, readings)
    expected = engine.train()
    assert run.history.losses.tobytes() == expected.losses.tobytes()
    assert run.weights.tobytes() == expected.best_weights.tobytes()
    if job == "vibration":
        assert exact_float(sensor["threshold"]) == engine.limits(run.weights).threshold
