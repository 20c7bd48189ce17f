"""Files as loggers and spreadsheets save them give the clean file's readings, or name the cause."""

import re
from datetime import timedelta

import numpy as np
import pytest

from qapla.engine.memory import plan_memory
from qapla.errors import QaplaError
from qapla.tasks.machine import (
    SIGNALS,
    MachineTask,
    SignalsTask,
    simulated_motor,
)
from qapla.tasks.readings.layout import MAX_FILE_BYTES
from qapla.tasks.soil import SoilTask
from support.logs import CLEAN, HOURS, ISO, SHAKING, START, WATER, machine_lines, soil_lines
from support.readings import small_readings

SOIL_FILES = {
    "clean": CLEAN,
    "semicolons and decimal commas": soil_lines("%d.%m.%Y %H:%M", ";", ","),
    "tabs": soil_lines(separator="\t", mark=","),
    "spaces": soil_lines(separator="  "),
    "no header": soil_lines(header=None),
    "a header in a comment": ["# time,water", "#", "# By the brook, 10 cm deep", *CLEAN[1:]],
    "a title": ["Plot 7, north", "", *CLEAN],
    "a padded title": ["Plot 7;;", ";;", *(f"{line};" for line in soil_lines(separator=";"))],
    "a line of units": [CLEAN[0], "UTC,m³/m³", *CLEAN[1:]],
    "quotes": ['"' + line.replace(";", '","') + '"' for line in soil_lines(ISO, ";", ",")],
    "a restart": [*CLEAN[:50], CLEAN[0], "// reboot", *CLEAN[49:]],
    "newest first": [CLEAN[0], *CLEAN[:0:-1]],
    "American": soil_lines("%m/%d/%Y %I:%M %p"),
    "British": soil_lines("%d/%m/%Y %H:%M"),
    "two-digit years": soil_lines("%d/%m/%y %H:%M"),
    "two-digit years first": soil_lines("%y/%m/%d %H:%M"),
    "months in words": soil_lines("%d %b %Y %H:%M"),
    "midnight with no time": [line.replace(" 00:00:00", "") for line in CLEAN],
    "a date and a time": soil_lines("%d.%m.%Y,%H:%M", header=("date", "time", "water")),
    "a day and an hour": soil_lines("%Y-%m-%d,%H", header=("day", "hour", "water")),
    "a row number": [f"{n or ''},{line}" for n, line in enumerate(CLEAN)],
    "seconds since 1970": [
        f"{t.timestamp():.0f},{w:.4f}" for t, w in zip(HOURS, WATER, strict=True)
    ],
    "a spreadsheet's days": [
        "Date,water",
        *(f"{45352 + n / 24:.8f},{w:.4f}" for n, w in enumerate(WATER)),
    ],
    "a count after the date": [f"{line},{n or 'entry'}" for n, line in enumerate(CLEAN)],
    "a zone that may be in several places": soil_lines(f"{ISO} CST"),
    "no leading zeros": [
        re.sub(r"\b0(\d[-:,])", r"\1", s) for s in soil_lines("%Y-%m-%d,%H:%M:%S", header=None)
    ],
    "a browser's spelling": soil_lines('"%m/%d/%Y, %I:%M:%S\u202f%p"'),
    "C's spelling": soil_lines("%a %b %d %H:%M:%S %Y"),
    "midnight as 24:00": [
        f"{t - timedelta(hours=1):%Y-%m-%d} {t.hour or 24:02}:00,{w:.4f}"
        for t, w in zip(HOURS, WATER, strict=True)
    ],
    "a date in ten digits": soil_lines("%Y%m%d%H"),
    "a date in twelve digits": soil_lines("%Y%m%d%H%M"),
    "a column for each part": soil_lines("%Y,%m,%d,%H", header=("year,month,day,hour", "water")),
    "a spreadsheet's days and an hour": [
        "day,hour,water",
        *(f"{45352 + n // 24},{n % 24},{w:.4f}" for n, w in enumerate(WATER)),
    ],
    "a database's export": [
        "result,start,time,water,field,site,owner,note",
        *(f"mean,2024-01-01T00:00:00,{line},soil,north,me," for line in CLEAN[1:]),
    ],
    "details above": ["Probe,north", "Depth,10", *CLEAN],
    "messages": ["```", *CLEAN[:50], "WiFi lost, retrying", *CLEAN[50:], "```"],
    "readings between the hours": [*CLEAN[:36], "2024-03-02 10:20:00,0.9", *CLEAN[36:]],
    "two exports that overlap": [*CLEAN[:200], *CLEAN[150:]],
    "a total under a label": ["sensor,time,water", *(f"pot,{s}" for s in CLEAN[1:]), "Total,,80"],
    "full-width digits": [s.replace("0.2", "０．２") for s in CLEAN],
    "hours from 1 to 24": [
        "date,hour,water",
        *(
            f"{t - timedelta(hours=1):%Y-%m-%d},{t.hour or 24},{w:.4f}"
            for t, w in zip(HOURS, WATER, strict=True)
        ),
    ],
    "a.m. and p.m.": [re.sub("([AP])M", r"\1.m.", s) for s in soil_lines("%m/%d/%Y %I:%M %p")],
    "the time first": soil_lines("%H:%M %d/%m/%Y"),
    "a midnight beside the time": soil_lines("%Y-%m-%d 00:00:00,%H:%M", header=None),
    "named months between spaces": soil_lines("%d %B %Y %H:%M", " "),
    "a name that begins with digits": [",10cm", *CLEAN[1:]],
    "a total": [*CLEAN, "Total,80"],
    "a unit in each cell": [CLEAN[0], *(f"{line} m³/m³" for line in CLEAN[1:])],
    "labels": [line.replace(",", ",soil: ") for line in CLEAN[1:]],
    "all dashes": [re.sub(r"[- :]0?(\d)", r"-\1", line) for line in CLEAN],
    "a station, a date and hhmm": soil_lines("10001 %Y%m%d %H%M -80.00", " ", header=None),
    "AM and PM between spaces": soil_lines("%m/%d/%Y %I:%M %p", " ", header=None),
    "spaces and decimal commas": soil_lines("%d.%m.%Y %H:%M", " ", ",", None),
    "a date in words": soil_lines('"%A, %B %d, %Y at %I:%M%p"'),
    "an annotated export": [
        "#datatype,string,long,dateTime:RFC3339,double,string",
        ",result,table,_time,_value,_field",
        *(f",,0,{line},moisture" for line in CLEAN[1:]),
    ],
    "a second clock in another zone": [
        f"{line},{time + timedelta(hours=5):{ISO}}"
        for line, time in zip(CLEAN[1:], HOURS, strict=True)
    ],
    "the day of an upload": [f"{line[:10]},{line}" for line in CLEAN[1:]],
    "a flag that comes and goes": [f"{s},{'GD'[n % 13 < 3]}" for n, s in enumerate(CLEAN[1:])],
    "a column that ends": [f"{line},ok" if n < 99 else line for n, line in enumerate(CLEAN)],
}


@pytest.mark.parametrize("name", SOIL_FILES)
def test_a_field_is_read_however_it_was_saved(read, name):
    recording = read(SOIL_FILES[name])
    assert recording.values[:, 0].tolist() == WATER.tolist()
    assert recording.iso_times() == [f"{time:%Y-%m-%dT%H:%M:%S}" for time in HOURS]


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-16-le", "cp1252"])
@pytest.mark.parametrize("end", ["\r\n", "\r"])
def test_encodings_and_line_ends(read, encoding, end):
    recording = read(soil_lines(header=("Zeit", "Gießen")), encoding=encoding, end=end)
    assert (recording.columns, recording.values[:, 0].tolist()) == (("Gießen",), WATER.tolist())


@pytest.mark.parametrize(
    "header",
    [
        ["time,10"],
        ["Logger,Port", "Timestamp,10 cm"],
        ['"TOA5","site","CR1000","1"', '"TIMESTAMP","10 cm"', '"TS","m^3/m^3"', '"","Avg"'],
    ],
)
def test_the_names_are_found_among_the_lines_above(read, header):
    recording = read([*header, *CLEAN[1:]])
    assert recording.columns[0].startswith("10") and len(recording) == len(WATER)


def test_zeros_left_by_a_power_cut_do_not_hide_the_encoding(tmp_path):
    text = "\n".join(soil_lines(header=("Zeit", "Gießen"))) + "\n" + 512 * "\0"
    (tmp_path / "log.csv").write_bytes(text.encode("cp1252"))
    assert SoilTask().read_recording(tmp_path / "log.csv").columns == ("Gießen",)


def test_a_last_line_that_was_cut_short_is_left_out(tmp_path):
    (tmp_path / "log.csv").write_text("\n".join([*CLEAN, "2024-03-1"]), "utf-8")
    recording = SoilTask().read_recording(tmp_path / "log.csv")
    assert recording.values[:, 0].tolist() == WATER.tolist()
    assert recording.notes[1:] == ("lines that are no readings, left out: 1 (first on line 322)",)


def test_a_logger_that_reads_every_minute_gives_whole_hours(read):
    lines = [f"{START + timedelta(minutes=n):{ISO}},{30 + n % 7}" for n in range(180)]
    assert read(lines).values[:, 0].tolist() == [30, 34, 31]


def test_a_line_from_a_clock_that_was_not_set_leaves_the_rest_to_learn(read):
    readings = SoilTask().split(read([CLEAN[0], "2000-01-01 00:00:00,0.3", *CLEAN[1:]]))
    assert (len(readings.present), len(readings.later)) == (288, 32)


def test_time_zones_become_utc_across_a_change_of_clocks(read):
    lines = ["t,w", "2024-03-31T01:00+01:00,1", "2024-03-31T03:00+02:00,2"]
    assert read(lines).iso_times() == ["2024-03-31T00:00:00+00:00", "2024-03-31T01:00:00+00:00"]


def test_gaps_blanks_and_repeats(read):
    lines = CLEAN.copy()
    for hour, cell in {3: "", 4: "NaN", 5: "-9999", 6: "#N/A", 7: "unavailable"}.items():
        lines[1 + hour] = f"{HOURS[hour]:{ISO}},{cell}"
    lines[21:31] = [f"{HOURS[19]:{ISO}},0.9"]
    recording, expected = read(lines), WATER.copy()
    expected[3:8] = expected[20:30] = np.nan
    np.testing.assert_array_equal(recording.values[:, 0], expected)
    assert recording.summary == (
        "read 'water': 305 hourly readings from 2024-03-01T00:00:00 to 2024-03-14T07:00:00, "
        "timed by 'time'; repeated times, left out: 1 (first on line 22); hours with no reading: 15"
    )


def test_a_clock_that_wavers_leaves_no_gap(read):
    times = [time + timedelta(seconds=(-1) ** n * 400) for n, time in enumerate(HOURS)]
    recording = read([f"{t:{ISO}},{w:.4f}" for t, w in zip(times, WATER, strict=True)])
    assert recording.values[:, 0].tolist() == WATER.tolist()
    assert recording.times.tolist() == [time.timestamp() for time in times]


MACHINE_FILES = {
    "clean": (machine_lines(), 200),
    "decimal commas": (machine_lines(";", ","), 200),
    "no header": (machine_lines("\t", header=None), 200),
    "seconds": (machine_lines(header="txyz", time=lambda n: f"{n / 200}"), None),
    "milliseconds": (machine_lines(header=("time (ms)", *"xyz"), time=lambda n: f"{5 * n}"), None),
    "the time last": (
        [f"{s},{n / 200 if n else 'time'}" for n, s in enumerate(machine_lines())],
        None,
    ),
    "milliseconds with no unit": (machine_lines(header="txyz", time=lambda n: f"{5 * n}"), 200),
    "a serial monitor": (
        [f"12:00:{n / 200:06.3f} -> {s}" for n, s in enumerate(machine_lines(header=None))],
        None,
    ),
    "comments after semicolons": (
        [";Title, X16", *machine_lines(header=(";Headers", *"txyz"), time=lambda n: f"{n / 200}")],
        None,
    ),
    "printed tuples": ([f"({s})" for s in machine_lines(", ", header=None)], 200),
    "printed lists": ([f"[{s}]\r" for s in machine_lines(", ", header=None)], 200),
    "a counter": (machine_lines(header=None, time=str), 200),
    "whole milliseconds": (
        machine_lines(header=("timestamp", *"xyz"), time=lambda n: f"{5 * n}"),
        None,
    ),
    "microseconds that look like a date": (
        machine_lines(header=("time", *"xyz"), time=lambda n: f"{1_700_000_000 + 5000 * n}"),
        None,
    ),
    "milliseconds after a colon": (
        machine_lines(header=("time", *"xyz"), time=lambda n: f"14:00:00:{5 * n:03}"),
        None,
    ),
    "a plotter's labels": ([f"X:{x:.4f},Y:{y:.4f},Z:{z:.4f}" for x, y, z in SHAKING], 200),
    "labels and spaces": ([f"X: {x:.4f} Y: {y:.4f} Z: {z:.4f} g" for x, y, z in SHAKING], 200),
    "a monitor, spaces and a chip's boot": (
        [
            "11:59:59.000 -> rst:0x1 (POWERON),boot:0x8 (SPI_FAST_FLASH_BOOT)",
            *(
                f"12:00:{n / 200:06.3f} -> {s}"
                for n, s in enumerate(machine_lines(" ", header=None))
            ),
            "12:00:01.000 -> sensor asleep",
        ],
        None,
    ),
    "a magnitude": (
        [
            "x,y,z,total",
            *(f"{x:.4f},{y:.4f},{z:.4f},{np.linalg.norm([x, y, z]):.4f}" for x, y, z in SHAKING),
        ],
        200,
    ),
    "lists with no spaces": ([f"[{s}]" for s in machine_lines(header=None)], 200),
    "JSON": ([f'{{"x":{x:.4f},"y":{y:.4f},"z":{z:.4f}}}' for x, y, z in SHAKING], 200),
    "ESP-IDF's log": (
        [f"I ({5 * n}) imu: {s}" for n, s in enumerate(machine_lines(" ", header=None))],
        200,
    ),
    "a constant label": (
        [f"{s},{0 if n else 'label'}" for n, s in enumerate(machine_lines())],
        200,
    ),
    "seconds from a late start": (
        machine_lines(header="txyz", time=lambda n: f"{5000 + n / 200}"),
        None,
    ),
    "pandas's names": (["0,1,2", *machine_lines(header=None)], 200),
    "a clock": (machine_lines(header=None, time=lambda n: f"23:59:{59 + n / 200:06.3f}"), None),
}


@pytest.mark.parametrize("name", MACHINE_FILES)
def test_a_machine_is_read_however_it_was_saved(read, name):
    lines, rate = MACHINE_FILES[name]
    recording = read(lines, "vibration", rate=rate)
    assert (recording.values.tolist(), recording.rate) == (SHAKING.tolist(), 200)


@pytest.mark.parametrize("header", [["x"], []])
def test_one_column_with_decimal_commas(read, header):
    lines = [line.split(";")[0] for line in machine_lines(";", ",", None)]
    assert read([*header, *lines], "vibration", rate=200).values.tolist() == SHAKING[:, :1].tolist()


def test_two_whole_numbers_under_a_title_are_two_readings(read):
    counts = (600 + 900 * SHAKING[:, :2]).round()
    lines = ["Pump log", *(f"{x:.0f},{y:.0f}" for x, y in counts)]
    assert read(lines, "vibration", rate=200).values.tolist() == counts.tolist()


@pytest.mark.parametrize("separator", ", ")
def test_a_header_that_does_not_name_the_clock_still_names_the_columns(read, separator):
    lines = [
        f"water{separator}other",
        *(f"{s}{separator}7" for s in soil_lines("%Y-%m-%dT%H:%M", separator, header=None)),
    ]
    assert read(lines, column="water").values[:, 0].tolist() == WATER.tolist()


def test_a_wrong_first_reading_is_reported(read):
    recording = read([CLEAN[0], "2024-02-29 23:00:00,about 3", *CLEAN[1:]])
    assert len(recording) == len(WATER) and "first on line 2" in recording.summary


def test_a_message_after_every_reading_is_left_out(read):
    header, *rows = machine_lines()
    lines = [header, *(line for row in rows for line in (row, "OK"))]
    assert read(lines, "vibration", rate=200).values.tolist() == SHAKING.tolist()


def test_a_probe_that_only_rises_is_no_counter(read):
    lines = [f"{n},{time:{ISO}},{1.5 + n / 256}" for n, time in enumerate(HOURS)]
    assert read(lines).values[-1] == 1.5 + 319 / 256


@pytest.mark.parametrize(
    ("lines", "note"),
    [
        (["x,y", '"1,081",1', '"1,079",2'], "as decimals"),
        (["x;y", "1.081;1", "1.079;2"], "as decimals"),
        (["x", "1.5", "", "1.25"], "first on line 3"),
        (["Pump log", "511,31", "512,34"], "as decimals"),
        (["x,y", "1.081,1", "", "1.079,2"], None),
        (["x;y", "1,081;1", "1,079;2"], None),
    ],
)
def test_a_guess_is_reported(read, lines, note):
    notes = read(lines, "vibration", rate=200).notes[1:]
    assert [note in each for each in notes] == [True] if note else not notes


def test_a_jump_in_time_leaves_a_missing_reading(read):
    lines = machine_lines(header="txyz", time=lambda n: f"{n / 200 + 9 * (n >= 100)}")
    recording = read(lines, "vibration")
    assert (np.flatnonzero(np.isnan(recording.values[:, 0])).tolist(), recording.rate) == (
        [100],
        200,
    )


@pytest.mark.parametrize("count", [lambda n: 5 * (n % 100), lambda n: (5 * n - 500) % 2**32])
def test_a_count_of_milliseconds_that_begins_again_is_a_gap(read, count):
    lines = machine_lines(header=("millis", *"xyz"), time=lambda n: str(count(n)))
    recording = read(lines, "vibration")
    np.testing.assert_array_equal(recording.values, np.insert(SHAKING, 100, np.nan, axis=0))
    assert recording.rate == 200


def test_readings_that_arrive_in_bursts_have_no_gaps(read):
    lines = machine_lines(header="txyz", time=lambda n: f"{n // 5 / 40 + n % 5 / 10_000:.4f}")
    recording = read(lines, "vibration")
    assert recording.values.tolist() == SHAKING.tolist()
    assert recording.rate == pytest.approx(200, rel=0.03)


def test_raw_counts_may_be_what_is_elsewhere_a_code_for_no_reading(read):
    counts = [-1200, -999, 640, -99, -99999]
    found = read(["x", *map(str, counts)], "vibration", rate=200).values[:, 0]
    np.testing.assert_array_equal(found, [*counts[:-1], np.nan])


@pytest.mark.parametrize("columns", ["Z, x", ["z", "1"]])
def test_columns_by_name_or_number(read, columns):
    recording = read(machine_lines(), "vibration", column=columns, rate=200)
    assert recording.values.tolist() == SHAKING[:, [2, 0]].tolist()


def test_a_later_file_takes_the_columns_and_rate_that_were_learned(read):
    like = read(machine_lines(), "vibration", column="z,x", rate=200)
    assert read(machine_lines(), "vibration", like=like).values.tolist() == like.values.tolist()
    with pytest.raises(QaplaError, match="learned from 'z', 'x'"):
        read(machine_lines(header="abc"), "vibration", like=like)
    with pytest.raises(QaplaError, match="400 readings a second, and the model learned from 200"):
        read(machine_lines(), "vibration", rate=400, like=like)


@pytest.mark.parametrize(
    ("lines", "options", "message"),
    [
        ([], {}, "holds no readings"),
        (CLEAN[:1], {}, "holds no readings"),
        (["PK\3\4\0\0", "x"], {}, "not a text file"),
        (soil_lines("%d/%m/%Y %H:%M")[:99], {}, "(?s)line 2.*'%d/%m/%Y'.*'%m/%d/%Y'"),
        ([*CLEAN[:9], "2024-03-01 09:00:00,wet", *CLEAN[9:]], {}, "line 10.*'wet' is not a number"),
        ([*CLEAN, "2024-04-01 00:00:00,0,25"], {}, "line 322.*does not split into the 2"),
        ([*CLEAN, "2024-04-01 00:00:00,1e30"], {}, "line 322.*beyond"),
        (["0.3", "0.4"] * 6000, {"rate": 1 / 86400}, "spans 33 years"),
        (["t;w", "2024-03-01 00:00;987", "2024-03-01 01:00;1,023"], {}, "thousands separator"),
        (["t;w", "2024-03-01 00:00;987", "2024-03-01 01:00;1.023"], {}, "thousands separator"),
        (soil_lines("%Y-%m-%d"), {}, "line 3.*differing readings"),
        ([*(f"{s} V" for s in CLEAN), "2024-04-01,998 mV"], {}, "line 322.*'998 mV'"),
        ([s.replace(",0.", ",wet ") for s in CLEAN], {}, "(?s)no column of readings.*wet 27"),
        (["0,253", "0,254"], {"rate": 1}, "decimal comma, or two readings"),
        (CLEAN, {"time_format": "%m/%d/%Y"}, "Check --time and --time-format"),
        (CLEAN, {"time_format": "%Q %Q"}, "Check --time and --time-format"),
        (CLEAN, {"time_format": "fortnights"}, "Give a unit"),
        (CLEAN, {"where": "north"}, "Write it like"),
        (CLEAN, {"where": "time=north"}, "no line where time is north"),
        ([*CLEAN, *["read failed"] * 99], {}, "line 322: none of the last 99"),
        ([*CLEAN, ",0.3", ",0.31"], {}, "line 322.*do not fit"),
        ([*CLEAN, "water,time", *CLEAN[1:]], {}, "line 322.*another order"),
        ([f"g({s}" for s in machine_lines()], {"task": "vibration", "rate": 200}, "not a number"),
        ([CLEAN[0], *(f"{s[:19]}," for s in CLEAN[1:])], {}, "nothing in column 'water'"),
        (CLEAN, {"rate": 2}, "--rate is 2, but .* 0.0002778"),
        (CLEAN, {"column": "watr"}, "Did you mean 'water'"),
        ([line.split(",")[1] for line in CLEAN], {}, "no column of dates"),
        (machine_lines(), {"task": "vibration"}, "--rate 200"),
        (machine_lines(), {"task": "vibration", "rate": 0}, "--rate is 0"),
        (MACHINE_FILES["seconds"][0], {"task": "vibration", "rate": 100}, "give 200 readings"),
    ],
)
def test_what_is_wrong_or_ambiguous_is_named(read, lines, options, message):
    with pytest.raises(QaplaError, match=message):
        read(lines, **options)


def test_a_file_past_the_limit_is_refused_unread(tmp_path):
    with (tmp_path / "huge.csv").open("wb") as file:
        file.truncate(MAX_FILE_BYTES + 1)
    with pytest.raises(QaplaError, match="64 MiB"):
        SoilTask().read_recording(tmp_path / "huge.csv")


def test_a_board_gets_the_latest_that_it_has_room_for():
    recording = simulated_motor(41_000)
    readings = SignalsTask().split(recording)
    assert len(readings.frames) == readings.most_frames and not len(readings.later)
    assert np.array_equal(readings.healthy, recording.values[1000:])
    assert "early readings left out" in readings.notes[0]
    plan_memory(SIGNALS, readings, "N4")  # which raises if they do not fit


@pytest.mark.parametrize(
    ("task", "readings"),
    [(SoilTask(), small_readings("soil")), (MachineTask(), MachineTask().simulated())],
)
def test_saved_readings_come_back_exactly_or_not_at_all(task, readings, tmp_path):
    task.save(readings, tmp_path)
    again = task.load(tmp_path)
    assert (again.image(), again.is_simulated) == (readings.image(), readings.is_simulated)
    np.testing.assert_equal(vars(again.recording), vars(readings.recording))
    np.testing.assert_equal(again.test and vars(again.test), readings.test and vars(readings.test))
    path = tmp_path / "recording.npy"
    path.write_bytes(path.read_bytes()[:-1] + b"!")
    with pytest.raises(QaplaError, match="has changed since it was saved"):
        task.load(tmp_path)
