"""A file's lines are checked as a series: its clock, its sensors, and its probe's faults."""

import re
import shlex
from datetime import timedelta

import numpy as np
import pandas as pd
import pytest

from qapla.errors import QaplaError
from qapla.tasks.machine import MachineTask
from qapla.tasks.soil import SoilTask
from support.logs import CLEAN, HOURS, ISO, SHAKING, START, WATER, machine_lines, soil_lines


def lines_of(water, times=HOURS, header="time,water"):
    return [header, *(f"{t:{ISO}},{w:.4f}" for t, w in zip(times, water, strict=False))]


def missing(recording):
    return np.flatnonzero(np.isnan(recording.values).any(axis=1)).tolist()


def offers(read, lines, *arguments, **options):
    """The options that a refusal prints, as keywords."""
    with pytest.raises(QaplaError) as refusal:
        read(lines, *arguments, **options)
    found = map(shlex.split, re.findall(r"(?m)^  --(.*) gives", str(refusal.value)))
    return [{name.replace("-", "_"): value} for name, value in found]


@pytest.mark.parametrize(
    "stamp",
    [
        "1970-01-01 00:00:07",
        "9016-03-02 10:00:00",
        "2165/165/165 165:165:85",
        "2024-05-02 10:00",
        "",
    ],
)
def test_a_few_wrong_times_are_left_out_with_their_line(read, stamp):
    lines = CLEAN.copy()
    lines[35], lines[201] = f"{stamp},0.3", f"{stamp},0.31"
    recording = read(lines)
    assert (missing(recording), len(recording)) == ([34, 200], len(WATER))
    assert "left out: 2 (first on line 36)" in recording.summary


@pytest.mark.parametrize("days", [-8800, -30, -0.25, 1000])
@pytest.mark.parametrize("lines", [2, 100])
def test_a_clock_that_is_reset_never_costs_the_newest_readings(read, days, lines):
    times = [*HOURS[:-lines], *(time + timedelta(days) for time in HOURS[-lines:])]
    with pytest.raises(QaplaError, match=f"line {len(HOURS) - lines + 2},"):
        read(lines_of(WATER, times))


def test_lines_in_no_order_are_refused(read):
    order = np.random.default_rng(0).permutation(200)
    timed = machine_lines(header=None, time=lambda n: f"12:00:{n / 200:06.3f}")
    for lines, task in ((CLEAN[1:], "soil"), (timed, "vibration")):
        with pytest.raises(QaplaError, match=r"line \d+.*steps? back"):
            read([lines[n] for n in order], task)


@pytest.mark.parametrize(
    ("zone", "spelling", "first"),
    [
        ("Europe/Berlin", f"{ISO} %Z", "2024-10-26T00:00:00+00:00"),
        ("America/Los_Angeles", "%a %b %d %H:%M:%S %Z %Y", "2024-10-26T00:00:00+00:00"),
        ("Europe/London", "%a %b %d %Y %H:%M:%S GMT%z (%Z)", "2024-10-26T00:00:00+00:00"),
        ("Etc/GMT-2", f"{ISO} GMT+2", "2024-10-26T00:00:00+00:00"),
        ("America/Chicago", f"{ISO} %Z", "2024-10-25T18:00:00"),
    ],
)
def test_a_zone_carries_the_hours_across_a_change_of_clocks(read, zone, spelling, first):
    times = pd.date_range("2024-10-26", periods=len(WATER), freq="h", tz="UTC").tz_convert(zone)
    recording = read([f"{t:{spelling}},{w:.4f}" for t, w in zip(times, WATER, strict=True)])
    assert (recording.values[:, 0].tolist(), recording.iso_times()[0]) == (WATER.tolist(), first)


def test_the_hour_that_summer_time_repeats_is_left_out(read):
    times = pd.date_range("2024-10-26", periods=320, freq="15min", tz="Europe/Berlin")
    recording = read(lines_of(WATER, times))
    assert recording.values[:, 0].tolist() == np.delete(WATER, np.s_[108:112])[::4].tolist()


def two_probes(order, label="where", names=("pot", "bed"), lift=0.01, late=0):
    pot = pd.DataFrame({"time": HOURS, label: names[0], "water": WATER})
    bed = pot.assign(
        **{label: names[1]}, time=pot.time + timedelta(seconds=late), water=WATER + lift
    )
    both = pd.concat([pot, bed])
    return (
        (both if order == "blocks" else both.sort_values("time", kind="stable"))
        .to_csv(index=False)
        .split("\n")
    )


@pytest.mark.parametrize(
    "lines",
    [
        two_probes("blocks"),
        two_probes("blocks", late=41),
        two_probes("blocks", "entity_id", late=320 * 3600),
        two_probes("turns"),
        two_probes("turns", names=("Anna's", "Bo's")),
        two_probes("turns", names=("89882280666012345671", "89882280666012345672")),
        two_probes("turns", late=1800, lift=0),
        two_probes("turns", "unit", (7, 12)),
        two_probes("turns", "depth", ("10cm", "25cm")),
        [line for n, line in enumerate(two_probes("turns", late=900)) if n % 2 or n % 5 == 0],
    ],
)
def test_several_sensors_are_never_merged(read, lines):
    first, _ = offers(read, lines)
    assert list(first) == ["where"]
    assert read(lines, **first).values[:, 0].tolist() == WATER.tolist()


def test_labels_that_are_all_chosen_are_one_series(read):
    lines = two_probes("blocks", "sensor", late=320 * 3600)
    assert len(read(lines, where=["sensor=pot", "sensor=bed"])) == 2 * len(WATER)


@pytest.mark.parametrize(
    "probe", [1500 + np.arange(320), [4095] * 320, [""] * 320], ids=["rises", "stuck", "silent"]
)
def test_a_temperature_is_never_taken_for_a_probe(read, probe):
    lines = [
        "time,soil,temp",
        *(f"{t:{ISO}},{p},{t.hour % 7}.5" for t, p in zip(HOURS, probe, strict=True)),
    ]
    assert offers(read, lines) == [{"column": "soil"}, {"column": "temp"}]


@pytest.mark.parametrize("noise", [0, 0.1])
def test_a_temperature_named_t_is_no_clock(read, noise):
    warmth = 24 + np.arange(200) / 4000 + np.random.default_rng(0).normal(0, noise, 200)
    lines = ["x,y,z,T", *(f"{s},{t:.4f}" for s, t in zip(machine_lines()[1:], warmth, strict=True))]
    assert read(lines, "vibration", column="x,y,z", rate=200).values.tolist() == SHAKING.tolist()
    with pytest.raises(QaplaError, match="--rate"):
        read(lines, "vibration", column="x,y,z")


def test_each_format_that_is_offered_gives_its_reading(read):
    lines = soil_lines("%d/%m/%Y %H:%M")[:99]
    firsts = [read(lines, **offer).iso_times()[0][:10] for offer in offers(read, lines)]
    assert firsts == ["2024-03-01", "2024-01-03"]
    lines = machine_lines(header=("time", *"xyz"), time=lambda n: str(100 * n))
    rates = [read(lines, "vibration", **offer).rate for offer in offers(read, lines, "vibration")]
    assert rates == [10, 10_000]


def test_clocks_that_disagree_are_offered(read):
    lines = [
        "set,water,sent",
        *(f"{s},{t + timedelta(9):{ISO}}" for s, t in zip(CLEAN[1:], HOURS, strict=True)),
    ]
    firsts = [read(lines, **offer).iso_times()[0][:10] for offer in offers(read, lines)]
    assert firsts == ["2024-03-01", "2024-03-10"]


def test_a_stated_format_may_span_columns(read):
    lines = soil_lines("%Y,%j,%H%M", header=None)
    recording = read(lines, time="1,2,3", time_format="%Y %j %H%M")
    assert recording.times.tolist() == [time.timestamp() for time in HOURS]


@pytest.mark.parametrize("header", [("timestamp", *"xyz"), None])
def test_a_clock_with_no_unit_still_checks_the_rate(read, header):
    fast, slow = (
        machine_lines(header=header, time=lambda n, ms=ms: str(ms * n)) for ms in (10, 16)
    )
    like = read(fast, "vibration", rate=100)
    for options in ({"like": like}, {"rate": 100}):
        with pytest.raises(QaplaError, match=r"62\.5 readings a second"):
            read(slow, "vibration", **options)
    assert read(slow, "vibration", rate=100, time="none").values.tolist() == SHAKING.tolist()


def test_an_even_clock_shows_each_lost_reading(read):
    lines = machine_lines(header=("ms", *"xyz"), time=lambda n: str(5 * n))
    recording = read([*lines[:51], *lines[52:101], *lines[103:]], "vibration")
    assert (missing(recording), recording.rate) == ([100], 200)
    assert recording.values[51:100].tolist() == SHAKING[51:100].tolist()
    assert recording.times[101] == pytest.approx(102 / 200)


def test_a_change_of_rate_is_refused(read):
    lines = machine_lines(header=("ms", *"xyz"), time=lambda n: str(5 * max(n, 2 * n - 100)))
    with pytest.raises(QaplaError, match=r"begins at 200 .* ends at 100"):
        read(lines, "vibration")


@pytest.mark.parametrize("failed", ["I2C read failed", ",,", "nan,nan,nan"])
def test_lines_in_place_of_readings_are_missing_readings(read, failed):
    header, *rows = machine_lines()
    recording = read(
        [header, failed, *rows[:50], *[failed] * 30, *rows[80:]], "vibration", rate=200
    )
    assert missing(recording) == list(range(50, 80))


def test_a_line_that_lacks_a_cell_is_not_bridged(read):
    lines = machine_lines()
    lines[51] = lines[51].partition(",")[2]
    assert missing(read(lines, "vibration", rate=200)) == [50]


def test_a_coarse_clock_gives_the_rate_from_its_ticks(read):
    lines = machine_lines(header=None, time=lambda n: f"12:00:{(n + 35) // 40:02}")
    assert read(lines, "vibration").rate == 40


@pytest.mark.parametrize(("rate", "hours"), [(2, 1), (0.000278, 320), (1 / 900, 80)])
def test_a_rate_spaces_the_readings_of_a_field_with_no_clock(read, rate, hours):
    lines = [f"{water:.4f}" for water in np.repeat(WATER, 22 if rate == 2 else 1)]
    assert len(read(lines, rate=rate)) == hours


def test_states_that_are_written_on_change_hold_and_are_not_stuck(read):
    states = np.repeat(np.arange(40, 10, -1), [*[1, 2, 3] * 9, 200, 5, 1])
    changes = np.flatnonzero(np.diff(states, prepend=0))
    lines = lines_of(states[changes], [HOURS[hour] for hour in changes])
    recording = read(lines)
    assert recording.values[:, 0].tolist() == states.tolist()
    assert missing(read([lines[0], *lines[-3:]], like=recording)) == []
    assert missing(read([*CLEAN[:101], *CLEAN[103:]], like=recording)) == [100, 101]


def test_an_outage_of_a_steady_logger_does_not_hold(read):
    kept = [n for n in range(320) if n % 20 != 7 and not 100 <= n < 200]
    lines = lines_of([1500 + n for n in kept], [HOURS[n] for n in kept])
    assert missing(read(lines)) == sorted({*range(320)} - {*kept})


@pytest.mark.parametrize("value", [0, 6999, 65535, -1])
@pytest.mark.parametrize("hours", [[0], [7, 60], [100, 101], [319]])
def test_dropouts_are_missing(read, value, hours):
    water = WATER.copy()
    water[hours] = value
    recording = read(lines_of(water))
    assert missing(recording) == hours and f"left out: {len(hours)} " in recording.summary


def test_failed_reads_that_differ_do_not_confirm_each_other(read):
    water = WATER.copy()
    water[[100, 101, 102, 318, 319]] = 6999, 6998, 65535, 0, 0.001
    assert missing(read(lines_of(water))) == [100, 101, 102, 318, 319]


def test_a_watering_is_no_dropout(read):
    water = WATER + 0.5 * np.exp(-(np.arange(320) - 100) / 5) * (np.arange(320) >= 100)
    assert missing(read(lines_of(water))) == []


@pytest.mark.parametrize("value", [0, 6999])
@pytest.mark.parametrize("hour", range(99, 105))
def test_a_dropout_beside_a_watering_is_still_found(read, value, hour):
    water = WATER + 0.3 * (np.arange(320) >= 100)
    water[hour] = value
    assert hour in (found := missing(read(lines_of(water)))) and {*found} <= {*range(99, 105)}


def test_a_fine_probe_is_stuck_sooner_than_a_coarse_one(read):
    fine = WATER.copy()
    fine[100:200] = 0.28
    assert missing(read(lines_of(fine))) == list(range(100, 200))
    times = [START + timedelta(hours=n) for n in range(999)]
    for plateau, stuck in ((100, 0), (600, 600)):
        coarse = np.repeat(np.arange(40, 18, -1), [*[10] * 20, plateau, 10])
        assert len(missing(read(lines_of(coarse, times)))) == stuck


def test_a_machine_keeps_its_knock_and_bridges_a_lone_blank_without_a_click():
    tone = np.sin(2 * np.pi * 0.37 * np.arange(4000))[:, None] * (1, 2, 3)
    values = tone.copy()
    values[0], values[500, 1], values[900:902], values[2000] = np.nan, np.nan, np.nan, 40
    found = MachineTask().read_recording(values, rate=200)
    assert (missing(found), found.values[2000, 0]) == ([0, 900, 901], 40)
    assert found.values[500] == pytest.approx(tone[500], abs=0.05)
    values[::7] = np.nan
    assert len(missing(MachineTask().read_recording(values, rate=200))) > 4000 / 7


@pytest.mark.parametrize(
    "table",
    [
        pd.DataFrame({"time": HOURS, "water": WATER}),
        pd.DataFrame({"water": WATER.astype(str), "time": [f"{t:%d.%m.%Y %H:%M}" for t in HOURS]}),
        pd.DataFrame({"time": HOURS, "water": WATER}, index=3 * np.arange(320)).convert_dtypes(),
        pd.DataFrame({"time": HOURS, 30: WATER}).set_index("time", drop=False),
        pd.Series(WATER, pd.DatetimeIndex(HOURS).tz_convert("Asia/Tokyo")),
        np.c_[[time.timestamp() for time in HOURS], WATER],
    ],
)
def test_a_table_is_read_as_its_file_would_be(table):
    recording = SoilTask().read_recording(table)
    assert recording.values[:, 0].tolist() == WATER.tolist()
    assert recording.times.tolist() == [time.timestamp() for time in HOURS]


def test_a_table_may_be_timed_by_durations():
    table = pd.DataFrame(SHAKING, pd.to_timedelta(5 * np.arange(200), "ms"))
    recording = MachineTask().read_recording(table)
    assert (recording.values.tolist(), recording.rate) == (SHAKING.tolist(), 200)


@pytest.mark.parametrize("table", [np.zeros((3, 999)), np.zeros((2, 2, 2)), pd.DataFrame(), 1.5])
def test_a_table_of_another_shape_is_refused(table):
    with pytest.raises(QaplaError, match="shape"):
        MachineTask().read_recording(table, rate=200)
