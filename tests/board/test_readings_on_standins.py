"""Readings give the host's bits on both stand-ins."""

import pytest

from qapla.board import start_standin
from qapla.board.frames import exact_float
from qapla.engine.export import prepare
from qapla.errors import QaplaError
from qapla.tasks import ALL_PRESETS
from qapla.tasks.machine import simulated_machine
from qapla.tasks.soil import simulated_field
from support.boards import train
from support.readings import ENGINES, SENSOR_TASKS
from support.xtensa import needs_xtensa


@pytest.mark.parametrize("kind", ["virtual", pytest.param("xtensa", marks=needs_xtensa)])
@pytest.mark.parametrize("task", ["vibration", "soil"])
def test_the_curve_weights_and_threshold_are_the_hosts(tmp_path, kind, task):
    readings = SENSOR_TASKS[task].split(
        simulated_field(30) if task == "soil" else simulated_machine(55)
    )
    recipe = ALL_PRESETS[task].replace(steps=6, evaluations=2)
    with start_standin(kind, prepare(recipe, readings, "N4"), tmp_path / "flash") as board:
        run, sensor = train(board, recipe), board.status().sensor
        with pytest.raises(QaplaError, match="text"):
            board.generate()
    engine = ENGINES[task](recipe, readings)
    expected = engine.train()
    assert run.history.losses.tobytes() == expected.losses.tobytes()
    assert run.weights.tobytes() == expected.best_weights.tobytes()
    if task == "vibration":
        assert exact_float(sensor["threshold"]) == engine.limits(run.weights).threshold
