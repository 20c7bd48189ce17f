"""Several files of readings become one recording."""

import numpy as np
import pandas as pd
import pytest

from qapla.commands.grid import as_grid, points_of
from qapla.errors import QaplaError
from qapla.options import Options
from qapla.tasks.machine import simulated_machine
from qapla.tasks.readings.stretches import read_files
from support.logs import CLEAN
from support.readings import SENSOR_TASKS

SHAKING = simulated_machine(120).values


def machine(first, end, rate=200, columns="xyz"):
    table = pd.DataFrame(SHAKING[first:end], columns=[*columns])
    return table.assign(**{"time (s)": np.arange(len(table)) / rate})


@pytest.fixture
def saved(tmp_path):
    def saved(*tables):
        paths = [tmp_path / f"log{n}.csv" for n in range(len(tables))]
        for table, path in zip(tables, paths, strict=True):
            is_lines = isinstance(table, list)
            path.write_text("\n".join([*table, ""]) if is_lines else table.to_csv(index=False))
        return paths

    return saved


def learned(task, readings):
    task = SENSOR_TASKS[task]
    return task.read(task.presets[0], Options(readings=readings))


def test_files_and_tables_are_joined_by_a_missing_row_and_saved_so(saved, tmp_path):
    second = machine(500, 800)[["z", "time (s)", "x", "y"]]
    readings = learned("vibration", [*saved(machine(0, 500), second), SHAKING[800:1000]])
    SENSOR_TASKS["vibration"].save(readings, tmp_path)
    for whole in (readings.recording, SENSOR_TASKS["vibration"].load(tmp_path).recording):
        expected = np.insert(SHAKING[:1000], [500, 800], np.nan, axis=0)
        np.testing.assert_allclose(whole.values, expected, atol=1e-6)
        assert whole.starts == (501, 802)
    cuts = (whole[:501], whole[:502], whole[501:], whole[-300:], whole[:0])
    assert [cut.starts for cut in cuts] == [(), (501,), (301,), (100,), ()]


def test_the_times_run_on_from_file_to_file():
    tables = [pd.DataFrame({"time (s)": [5, 6, 7, 9, 10], "v": [n, 1, 7, 2, 5]}) for n in (3, 4)]
    times = read_files(tables, "slow", 16, Options()).times
    assert times.tolist() == [0, 1, 2, 4, 5, 6, 7, 8, 9, 11, 12]


def test_many_files_are_told_of_briefly(saved):
    tables = (machine(300 * n, 300 * n + 300).drop(index=range(99, 120)) for n in range(17))
    whole = learned("vibration", saved(*tables)).recording
    assert len(whole.starts) == 16
    assert "log16.csv" in whole.summary
    assert whole.summary.count("gaps") == 1
    assert len(whole.name + whole.summary) < 300


@pytest.mark.parametrize(
    "other",
    [machine(500, 900, 100), machine(500, 900).drop(columns="y"), machine(500, 900, 200, "abc")],
)
def test_a_file_unlike_the_first_is_refused_with_both_names(saved, other):
    with pytest.raises(QaplaError, match=r"log1\.csv.*log0\.csv"):
        learned("vibration", saved(machine(0, 500), other))


def test_readings_that_are_given_twice_are_learned_once(saved):
    whole = learned("vibration", saved(machine(99, 300), *2 * [machine(0, 500)])).recording
    assert (len(whole), whole.starts) == (500, ())
    assert "left out: log0.csv, log2.csv" in whole.summary


@pytest.mark.parametrize("resumes", [100, 101, 130])
def test_a_fields_files_are_laid_out_by_date(saved, resumes):
    early, late = CLEAN[:101], [CLEAN[0], *CLEAN[resumes:]]
    *parts, one = saved(late, early, early + CLEAN[max(resumes, 101) :])
    whole, expected = learned("soil", parts).recording, learned("soil", one).recording
    np.testing.assert_array_equal(whole.values, expected.values)
    np.testing.assert_array_equal(whole.times, expected.times)
    assert whole.starts == (max(resumes - 1, 100),)


def test_a_fields_files_must_have_dates_and_not_overlap(saved):
    with pytest.raises(QaplaError, match=r"log1\.csv begins.*log0\.csv ends"):
        learned("soil", saved(CLEAN[:101], [CLEAN[0], *CLEAN[90:]]))
    undated = ["hours,water", *(f"{n},{line[-6:]}" for n, line in enumerate(CLEAN[101:]))]
    with pytest.raises(QaplaError, match=r"log1\.csv has no dates"):
        learned("soil", saved(CLEAN[:101], undated))


def test_a_sweep_has_a_run_for_each_file_and_one_for_a_list(saved):
    a, b = saved(machine(0, 12_000), machine(12_000, 24_000))
    grid = as_grid({"recipe": "vibration", "readings": [a, b, [a, machine(12_000, 24_000)]]})
    points = points_of(grid, Options())
    assert [point.resolved.examples.recording.starts for point in points] == [(), (), (12_001,)]
