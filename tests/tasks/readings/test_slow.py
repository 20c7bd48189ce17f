"""Slow channels: a row for each line, at its true time, of every column that measures something."""

import numpy as np
import pandas as pd
import pytest

from qapla.errors import QaplaError
from qapla.options import Options
from qapla.tasks.readings.files import read_file

N = np.arange(400)
CURRENT = np.random.default_rng(0).normal(5, 0.1, len(N)).round(3)


def motor(seconds=N, **more):
    time = pd.Timestamp("2024-03-01 10:00") + pd.to_timedelta(seconds, unit="s")
    return pd.DataFrame({"time": time, "current": CURRENT, "heat": 20 + N / 8, **more})


@pytest.fixture
def read(tmp_path):
    def read(table, like=None, header=True, **options):
        table.to_csv(tmp_path / "log.csv", index=False, sep=";", header=header)
        return read_file(tmp_path / "log.csv", "slow", 16, like, Options(**options))

    return read


@pytest.mark.parametrize("period", [0.25, 1, 60, 3600, 86400])
@pytest.mark.parametrize("as_epoch", [False, True])
def test_a_clock_that_skips_keeps_its_rate_its_rows_and_their_times(read, period, as_epoch):
    seconds = period * (N + N // 7 + 3 * (N // 150))
    table = motor(seconds).assign(**{"time": 1.7e9 + seconds} if as_epoch else {})
    for cut in (slice(None), slice(100), slice(140, 170)):
        recording = read(table[cut])
        assert recording.rate == pytest.approx(1 / period, rel=1e-3)
        np.testing.assert_array_equal(recording.values[:, 0], CURRENT[cut].astype("f4"))
        np.testing.assert_allclose(recording.times, seconds[cut] - seconds[cut][0])


@pytest.mark.parametrize("period", [0.2, 0.5, 1.5])
def test_whole_seconds_give_the_rate_of_rows_between_them(read, period):
    recording = read(motor(np.floor(N * period)))
    assert (len(recording), recording.rate) == (400, pytest.approx(1 / period, rel=0.02))


def test_a_later_file_may_jitter_but_not_have_another_rate(read):
    learned = read(motor(60 * N))
    assert len(read(motor(np.random.default_rng(0).integers(35, 95, 400).cumsum()), learned)) == 400
    with pytest.raises(QaplaError, match="a second"):
        read(motor(30 * N), learned)


@pytest.mark.parametrize(("jump", "resumes"), [(500, 700), (-3600, 201)])
def test_a_long_pause_or_a_step_back_is_one_missing_row(read, jump, resumes):
    recording = read(motor(N + jump * (N >= 200)))
    assert np.flatnonzero(np.isnan(recording.values[:, 0])).tolist() == [200]
    assert recording.times[199:203].tolist() == [199, 200, resumes, resumes + 1]


def test_an_empty_cell_holds_the_last_value_for_a_short_while_and_not_over_a_gap(read):
    table = motor(N + 500 * (N >= 300))
    table.loc[[50, 51, *range(100, 115), 300], "current"] = np.nan
    values = read(table).values
    assert values[49:52].tolist() == [[np.float32(CURRENT[49]), 20 + n / 8] for n in (49, 50, 51)]
    assert np.flatnonzero(np.isnan(values[:, 0])).tolist() == [*range(110, 115), 300, 301]


def test_a_line_of_totals_is_no_row(read):
    table = motor().astype({"time": str})
    table.loc[400] = ["Total", 2000, 18_000]
    np.testing.assert_array_equal(read(table).values, read(motor()).values)


@pytest.mark.parametrize("has_clock", [True, False])
def test_every_column_is_a_channel_but_clocks_and_counters(read, has_clock):
    channels = {"volts": 230, "valve": N % 2, "gear": N // 3 % 4, "T": 20 + N // 5}
    channels |= {"pump": np.where(N % 9 < 4, "ON", "off"), "is_open": N % 5 == 0}
    table = motor(sample=N + 7, id=3, **channels, site="north")
    recording = read(table if has_clock else table.drop(columns="time"))
    assert (recording.columns, recording.rate) == (("current", "heat", *channels), 1)
    np.testing.assert_array_equal(recording.values[:, -2:], np.c_[N % 9 < 4, N % 5 == 0])
    assert ("assumed" in recording.summary) != has_clock


def test_a_state_that_moves_the_only_other_channel_is_no_second_sensor(read):
    table = motor(running=N // 4 % 2).drop(columns="heat")
    assert read(table.assign(current=CURRENT * table.running)).columns == ("current", "running")


@pytest.mark.parametrize("count", [1000 * N + N % 3, N / 2])
def test_a_count_with_no_header_is_no_channel(read, count):
    assert read(motor().assign(time=count), header=False).columns == ("2", "3")


@pytest.mark.parametrize(
    ("seconds", "label"),
    [(N, {"sensor": N % 2}), (N // 2, {"motor": N % 2}), (N, {"tag": np.where(N % 2, "a", "b")})],
)
def test_several_sensors_in_one_table_are_refused(read, seconds, label):
    with pytest.raises(QaplaError, match=f"--where '{next(iter(label))}="):
        read(motor(seconds, **label))


def test_a_later_file_is_matched_by_name(read):
    learned = read(motor())
    later = motor(extra=N % 2)[["extra", "heat", "time", "current"]]
    np.testing.assert_array_equal(read(later, learned).values, learned.values)
    with pytest.raises(QaplaError, match="no column 'heat'"):
        read(later.drop(columns="heat"), learned)


def test_over_16_columns_must_be_chosen_from(read):
    table = motor(**{f"c{n}": n for n in range(15)})
    with pytest.raises(QaplaError, match="--column 'c14'"):
        read(table)
    assert read(table.drop(columns="c0")).values.shape == (400, 16)
