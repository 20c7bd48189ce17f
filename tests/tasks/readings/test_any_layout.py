"""Any table, written in any layout that the manual lists, reads back equal or is refused."""

import random
from datetime import UTC, datetime, timedelta

import numpy as np
import pytest

from qapla.errors import QaplaError
from support.readings import SENSOR_TASKS

DAYS = ("%Y-%m-%d", "%Y/%m/%d", "%d.%m.%Y", "%d/%m/%Y", "%m/%d/%Y", "%d/%m/%y", "%y/%m/%d")
NAMED_DAYS = ("%d-%b-%Y", "%d %B %Y", "%a %b %d %Y")
MARKS = ("", "NaN", "NA", "#N/A", "-9999")


def clock_of(dice, is_hourly, has_names):
    """The names of a clock's columns, and the function that gives their cells."""
    day = dice.choice(DAYS + NAMED_DAYS)
    hour = dice.choice(["%H:%M", "%H:%M:%S", "%I:%M:%S %p"]) if is_hourly else "%H:%M:%S.%f"
    scale = dice.choice([1, 1000, 10**6] if is_hourly else [1000, 10**6])
    spellings = [
        {"time": f"{day} {hour}"},
        {"date": day, "time": hour},
        {"time": f"%Y-%m-%dT%H:%M:%S.%f{dice.choice(['', 'Z', '+00:00', ' UTC'])}"},
    ]
    if is_hourly:
        spellings += [{"date": "%Y%m%d%H"}, {"day": "%Y%m%d", "hour": dice.choice(["%H", "%H%M"])}]
        spellings += [{"year": "%Y", "month": "%m", "day": "%d", "hour": "%H"}] * has_names
    else:
        spellings += [{"time": hour}]
    if dice.random() < 0.15:
        return ["stamp"], lambda time: [str(round(time.timestamp() * scale))]
    chosen = dice.choice(spellings)
    return list(chosen), lambda time: [f"{time:{spelling}}" for spelling in chosen.values()]


def written(dice, values, times, is_hourly):
    separator, has_names = dice.choice(",;\t| "), dice.random() < 0.8
    mark, quote = dice.choice("." if separator == "," else ".,"), dice.choice(["", "", '"'])
    label, unit = dice.choice([("", ""), ("", ""), ("", "mV"), ("v{}:", "")])
    blank = dice.choice(MARKS[separator == " " :])
    names, clock = clock_of(dice, is_hourly, has_names)
    header = [*names, *(f"probe{n}" for n in range(values.shape[1]))]
    rows = [
        clock(time)
        + [
            blank if np.isnan(v) else label.format(n) + f"{v:.10g}".replace(".", mark) + unit
            for n, v in enumerate(row)
        ]
        for time, row in zip(times, values, strict=True)
    ]
    if dice.random() < 0.2:
        rows.reverse()
    if dice.random() < 0.2:
        header, rows = ["id", *header], [[str(n), *row] for n, row in enumerate(rows)]
    lines = [separator.join(quote + cell + quote for cell in row) for row in [header, *rows]]
    for extra in ("# a comment", "WiFi lost", lines[0] * has_names):
        if dice.random() < 0.2:
            lines.insert(dice.randrange(2, len(lines)), extra)
    lines = [*dice.choice([[], ["Plot seven"], ["// Gießen", ""]]), *lines[not has_names :]]
    text = dice.choice(["\n", "\r\n", "\r"]).join([*lines, ""])
    return text.encode(dice.choice(["utf-8", "utf-8-sig", "utf-16", "cp1252"]))


def is_read_back(seed, path):
    dice, noise = random.Random(seed), np.random.default_rng(seed)
    is_hourly, count = dice.random() < 0.6, dice.choice([40, 330])
    step = timedelta(hours=1) if is_hourly else timedelta(milliseconds=dice.choice([2, 5, 16]))
    start = datetime(2019, 1, 1, tzinfo=UTC) + timedelta(hours=dice.randrange(70_000))
    times, level = [start + n * step for n in range(count)], dice.choice([0.3, 30, -60, 2500])
    shape = (count, 1 if is_hourly else dice.randint(1, 3))
    wander = (
        0.005 * noise.normal(size=shape).cumsum(axis=0)
        if is_hourly
        else noise.normal(0, 0.5, shape)
    )
    values = (level * abs(1 + wander)).round(0 if level == 2500 else 4)
    values[20:22] = np.nan
    path.write_bytes(written(dice, values, times, is_hourly))
    try:
        found = SENSOR_TASKS["soil" if is_hourly else "vibration"].read_recording(path)
    except QaplaError:
        return False
    np.testing.assert_array_equal(found.values, values.astype(np.float32), f"seed {seed}")
    if is_hourly:
        assert found.times.tolist() == [time.timestamp() for time in times], seed
    else:
        assert found.rate == pytest.approx(1 / step.total_seconds(), rel=1e-3), seed
    return True


@pytest.mark.parametrize(
    "seeds", [range(80), pytest.param(range(80, 2000), marks=pytest.mark.slow)]
)
def test_any_table_reads_back_equal_or_is_refused(seeds, tmp_path):
    """A parser that refused everything would be of no use, so most must be read."""
    assert np.mean([is_read_back(seed, tmp_path / "log.csv") for seed in seeds]) > 0.8
