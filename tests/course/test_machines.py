"""The course's way into the node. Notebook 18b checks what it gives for vibration."""

import numpy as np
import pytest

from qapla import QaplaError
from qapla.course import LearnedNode, simulated_motor, vibration_frames


def test_the_factor_of_slow_channels_is_in_their_own_units():
    rows, units = simulated_motor(300).values, np.array([1, 4, 0.125])
    scaled = LearnedNode(rows * units).factor
    np.testing.assert_allclose(scaled, units[:, None] * LearnedNode(rows).factor, rtol=1e-4)


def test_the_network_predicts_slow_channels_better_than_their_mean():
    rows = simulated_motor().values
    _, targets, location, _ = LearnedNode(rows).predict(rows[: 50 * 16].reshape(50, 16, 3))
    assert targets.shape == (50, 15, 3)
    assert np.mean((targets - location) ** 2) < 0.5 * np.mean(targets**2)


@pytest.mark.parametrize("call", [LearnedNode, vibration_frames])
@pytest.mark.parametrize("shape", [(500,), (500, 20)])
def test_another_shape_is_refused(call, shape):
    with pytest.raises(QaplaError, match="shape"):
        call(np.ones(shape))
