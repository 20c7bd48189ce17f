"""The sketches Watch, Sleep and Field, on a mock of the board and its sensors."""

import re
import shutil
from dataclasses import replace

import numpy as np
import pytest

from qapla.engine.library import load_library
from qapla.tasks.soil import simulated_field
from qapla.tasks.soil.forecaster import Forecaster
from qapla.tasks.soil.preset import SOIL
from qapla.tasks.soil.rows import SoilReadings
from support.decoder import decode, needs_node
from support.sketches import boot, build_sketch, compile_sources, needs_gcc, write_library

pytestmark = needs_gcc

BEGAN, ENDED, HEARTBEAT = 4, 5, 6
RATE, PARTITION_BYTES, STAMP_BYTES = 200, 0x10000, 8


def fan(seconds, *hz):
    angles = 2 * np.pi * np.arange(seconds * RATE)[:, None, None] / RATE * hz
    noise = np.random.RandomState(len(hz)).standard_normal((seconds * RATE, 3))
    return 0.05 * np.sin(angles).sum(axis=2) + 0.008 * noise


HEALTHY, FAULTY = fan(400, 25), fan(60, 25, 60)


@pytest.fixture(scope="module")
def library(tmp_path_factory):
    library = write_library(
        tmp_path_factory.mktemp("Qapla"), {"watch": {}, "sleep": {}, "field": {}}
    )
    table = (library / "examples/Sleep/partitions.csv").read_text()
    assert int(re.search(r"^qapla,.* (\w+)$", table, re.MULTILINE)[1], 16) == PARTITION_BYTES
    return library


@pytest.fixture(scope="module")
def objects(library):
    return compile_sources(library / "src")


@pytest.fixture(scope="module")
def watch(library, objects, tmp_path_factory):
    return build_sketch(library, "Watch", objects, tmp_path_factory.mktemp("watch"))


def kinds(outcome):
    return [packet[0] for packet in outcome.packets]


def with_two_faults():
    """From 300 to 360 s, and from 420 to 480 s."""
    return np.vstack([HEALTHY[: 300 * RATE], FAULTY, HEALTHY[-60 * RATE :], FAULTY, HEALTHY])


def test_watch_learns_and_then_tells_of_each_fault_once(watch, tmp_path):
    outcome = boot(watch, tmp_path, with_two_faults(), end_ms=560_000)
    assert kinds(outcome) == [BEGAN, ENDED, BEGAN, ENDED]
    # The node's clock begins 3 s after the board's, and has not lost the time that it learned for.
    times = [int(seconds) + 3 for seconds in re.findall(r"at (\d+) s", outcome.stdout)]
    assert np.abs(np.subtract(times, [303, 363, 423, 483])).max() <= 3


def test_a_slow_send_loses_no_reading(library, objects, watch, tmp_path):
    slow = {"machine": with_two_faults(), "end_ms": 560_000, "print_ms": 5000}
    outcome = boot(watch, tmp_path, **slow)
    assert kinds(outcome) == [BEGAN, ENDED, BEGAN, ENDED]
    assert outcome.lost_at_ms < 280_000  # only while it learned

    copy = shutil.copytree(library, tmp_path / "Qapla")
    sketch = copy / "examples/Watch/Watch.ino"
    sketch.write_text(sketch.read_text().replace("send_later", "send_now"))
    assert boot(build_sketch(copy, "Watch", objects, tmp_path), tmp_path, **slow).lost_at_ms > 3e5


@pytest.mark.parametrize(("hold_ms", "events"), [(2000, 1), (100, 2), (20_000, 2)])
def test_boot_accepts_an_event_and_a_serial_monitor_does_not(watch, tmp_path, hold_ms, events):
    press = {"press_ms": 355_000, "hold_ms": hold_ms}
    outcome = boot(watch, tmp_path, with_two_faults(), end_ms=560_000, **press)
    assert kinds(outcome) == [BEGAN, ENDED] * events


class Sleeper:
    """Each wake is a new process."""

    def __init__(self, program, folder, now_ms=0):
        self.program, self.folder, self.now_ms = program, folder, now_ms
        self.flash, self.rtc = folder / "flash", folder / "rtc"

    def wake(self, machine=HEALTHY[-60 * RATE :], hold_ms=0, **settings):
        settings |= {"now_ms": self.now_ms, "press_ms": self.now_ms, "hold_ms": hold_ms}
        outcome = boot(
            self.program, self.folder, machine, partition_bytes=PARTITION_BYTES, **settings
        )
        self.now_ms = outcome.now_ms + outcome.sleep_ms
        return outcome

    def copy(self, folder):
        return Sleeper(self.program, shutil.copytree(self.folder, folder), self.now_ms)


@pytest.fixture(scope="module")
def learned(library, objects, tmp_path_factory):
    program = build_sketch(library, "Sleep", objects, tmp_path_factory.mktemp("sleep"))
    sleeper = Sleeper(program, tmp_path_factory.mktemp("board"))
    sleeper.flash.write_bytes(np.random.RandomState(1).bytes(PARTITION_BYTES))
    first = sleeper.wake(HEALTHY)
    assert first.flash_bytes and first.sleep_ms and not first.packets
    return sleeper


@pytest.fixture
def sleeper(learned, tmp_path):
    return learned.copy(tmp_path / "board")


def flip(path, at):
    data = bytearray(path.read_bytes())
    data[at] ^= 2
    path.write_bytes(data)


@needs_node
def test_a_day_of_wakes_gives_one_event_and_a_heartbeat(sleeper):
    wakes = [sleeper.wake(*[FAULTY] * (10 <= number < 15)) for number in range(146)]
    told = {number: kinds(wake) for number, wake in enumerate(wakes) if wake.packets}
    assert told == {10: [BEGAN], 16: [ENDED], 143: [HEARTBEAT]}
    began, ended, day = (it["data"] for it in decode(p for wake in wakes for p in wake.packets))
    assert began["event"] == ended["event"] == 1 and 4 * 600 <= ended["seconds"] <= 4 * 600 + 10
    assert (day["days"], day["events"], day["has_learned"]) == (1, 1, True)
    assert day["verdicts"] == 4 * 143
    for wake in wakes:
        assert wake.most_heap <= 64 * 1024 and not wake.flash_bytes and not wake.is_sensor_on


def test_sleep_sends_only_after_it_has_listened(sleeper):
    start = sleeper.now_ms
    outcome = sleeper.wake(FAULTY, print_ms=5000)
    assert kinds(outcome) == [BEGAN] and not outcome.lost_at_ms
    assert outcome.read_at_ms < start + 11_000 < start + 15_000 < outcome.now_ms


def test_without_its_sensor_it_still_sleeps_and_sends_a_heartbeat(sleeper):
    sleeper.now_ms += 86_400_000
    outcome = sleeper.wake(None)
    assert kinds(outcome) == [HEARTBEAT] and outcome.packets[0][6:8] == b"\0\0" and outcome.sleep_ms


def test_a_power_cut_while_it_saves_leaves_the_old_knowledge_or_the_new(sleeper, tmp_path):
    other = fan(60, 25, 40, 80)
    for _ in range(4):
        sleeper.wake(FAULTY)
    assert kinds(sleeper.wake(hold_ms=2000)) == [ENDED]  # now both halves hold a save
    for _ in range(12):
        sleeper.wake(other)
    whole = sleeper.copy(tmp_path / "whole").wake(hold_ms=2000).flash_bytes
    cuts = [0, 1, 5, 9, *range(1000, whole, 8000), *range(whole - STAMP_BYTES, whole + 1)]
    remembers = []
    for cut in cuts:
        board = sleeper.copy(tmp_path / str(cut))
        board.wake(hold_ms=2000, cut_after=cut)
        after = board.wake()
        assert not after.stdout and not after.flash_bytes and after.read_at_ms
        remembers.append(not board.wake(other).packets)
    # A stamp's last three bytes are 0xff already.
    assert remembers == [cut >= whole - 3 for cut in cuts]


@pytest.mark.parametrize(("at", "why"), [(4, "release"), (300, "damaged")])
def test_progress_that_is_refused_costs_only_the_clock_and_the_event(sleeper, at, why):
    sleeper.wake(FAULTY)
    flip(sleeper.rtc, sleeper.rtc.read_bytes().index(b"QPNP") + at)
    outcome = sleeper.wake(FAULTY)
    assert why in outcome.stdout and kinds(outcome) == [BEGAN] and not outcome.flash_bytes
    assert not sleeper.wake(FAULTY).stdout


@pytest.mark.parametrize(("at", "why"), [(4, "release"), (20_000, "damaged")])
def test_knowledge_that_is_refused_is_learned_again_only_when_asked(sleeper, at, why):
    flip(sleeper.flash, sleeper.flash.read_bytes().index(b"QPNK") + at)
    outcome = sleeper.wake(FAULTY)
    assert why in outcome.stdout and not outcome.flash_bytes and not outcome.read_at_ms
    sleeper.now_ms += 86_400_000
    assert [packet[:2] for packet in sleeper.wake(FAULTY).packets] == [bytes([HEARTBEAT, 0])]
    assert sleeper.wake(HEALTHY, hold_ms=2000).flash_bytes
    assert kinds(sleeper.wake(FAULTY)) == [BEGAN]


LESSON, HOUR_MS = 12 * 24, 3_600_000
# As a capacitive probe's, they fall when the soil is wetted.
MILLIVOLTS = np.round(64 * (3000 - 4000 * simulated_field(18, seed=3).values[:, 0])) / 64
DRY_AT = int(np.quantile(MILLIVOLTS[LESSON:], 0.8))


def live(board, millivolts, **settings):
    """A wake for each reading. For NaN the probe is unplugged."""
    levels = np.nan_to_num(64 * np.asarray(millivolts)).astype(int)
    return [board.wake(None, probe_64ths=level, **settings) for level in levels]


def build_field(library, objects, folder, *flags):
    return build_sketch(library, "Field", objects, folder, f"-DLESSON_HOURS={LESSON}", *flags)


@pytest.fixture(scope="module")
def collecting(library, objects, tmp_path_factory):
    """Ten hours before the end of its lesson."""
    folder = tmp_path_factory.mktemp("field")
    program = build_field(library, objects, folder, f"-DDRY_MILLIVOLTS={DRY_AT}")
    board = Sleeper(program, tmp_path_factory.mktemp("board"))
    board.flash.write_bytes(b"\xff" * PARTITION_BYTES)
    for wake in live(board, MILLIVOLTS[: LESSON - 10]):
        assert "collecting" in wake.stdout and not wake.packets
    return board


@pytest.fixture
def field(collecting, tmp_path):
    """It has just learned."""
    board = collecting.copy(tmp_path / "board")
    live(board, MILLIVOLTS[LESSON - 10 : LESSON])
    return board


def forecaster_of(lesson, wetter=0):
    recording = replace(simulated_field(LESSON // 24), values=MILLIVOLTS[:LESSON, None])
    node = Forecaster(SOIL, SoilReadings(recording, LESSON, dry_at=DRY_AT))
    node.state.soil.wetter = wetter
    node.learn(np.asarray(lesson, float))
    return node


def packets_of(node, millivolts):
    """Each hour's packets, and its forecast."""
    for water in millivolts:
        outlook = node.watch(np.array([water]))
        is_sent = not np.isnan(outlook.hours_left).all()
        yield [bytes(node.state.packet)] * is_sent, outlook


@needs_node
def test_field_says_and_learns_the_same_bits_as_a_node_that_stays_awake(field):
    later = MILLIVOLTS[LESSON:].copy()
    later[50:53] = np.nan
    node = forecaster_of(MILLIVOLTS[:LESSON])
    weights = node.save()[-1000:]
    wakes, hours = live(field, later), list(packets_of(node, later))
    assert [wake.packets for wake in wakes] == [packets for packets, _ in hours]
    assert [hour for hour, wake in enumerate(wakes) if not wake.packets] == [50, 51, 52]
    assert "missing" in wakes[50].stdout
    assert node.save() in field.flash.read_bytes() and weights not in field.flash.read_bytes()
    assert [bool(wake.flash_bytes) for wake in wakes] == ([False] * 23 + [True]) * 6

    sent = [(wake, hour[1]) for wake, hour in zip(wakes, hours, strict=True) if wake.packets]
    decoded = [result["data"] for result in decode(wake.packets[0] for wake, _ in sent)]
    for (wake, outlook), data in zip(sent, decoded, strict=True):
        line = r"\w+  now (\S+), if dry (\S+) in 24 h and (\S+) in 72 h: (.+)\n"
        now, *if_dry, advice = re.fullmatch(line, wake.stdout).groups()
        assert advice == data["text"] == outlook.advice[0]
        assert if_dry == [f"{water:.5g}" for water in outlook.if_dry[0, [1, 3]]]
        # Both round to 0.1 mV, and a packet keeps 8 bits of a change.
        assert float(now) == pytest.approx(data["now"], abs=0.11)
        for printed, packed in zip(map(float, if_dry), data["if_dry"].values(), strict=True):
            assert abs(printed - packed) <= 0.2 + abs(printed - float(now)) / 256
    assert {"water now", "water in about"} <= {data["text"][:14] for data in decoded}


def test_field_reads_on_the_hour_however_long_it_is_awake(field):
    wakes = live(field, MILLIVOLTS[LESSON:][:5], print_ms=20_000)
    first_ms = wakes[0].read_at_ms - LESSON * HOUR_MS
    assert 0 < first_ms < 4000 and set(np.diff([wake.read_at_ms for wake in wakes])) == {HOUR_MS}
    assert not any(wake.is_sensor_on for wake in wakes)


@pytest.mark.parametrize("cut_after", [None, 20_000, PARTITION_BYTES // 2 + 500])
@pytest.mark.parametrize("hour", [LESSON - 6, LESSON - 1])
def test_a_power_cut_loses_no_hour_of_the_lesson(collecting, tmp_path, hour, cut_after):
    """It comes in the sleep before that hour, or while that hour is being saved."""
    board = collecting.copy(tmp_path / "board")
    live(board, MILLIVOLTS[LESSON - 10 : hour])
    if cut_after:
        live(board, [MILLIVOLTS[hour]], cut_after=cut_after)
    else:
        board.rtc.unlink()
    board.now_ms = 0
    live(board, MILLIVOLTS[hour : max(LESSON - 1, hour + 1)])
    lesson = np.insert(MILLIVOLTS[: LESSON - 1], hour, np.inf)
    assert forecaster_of(lesson).save() in board.flash.read_bytes()


@pytest.mark.parametrize("cause", ["power cut", "damaged progress", "slow radio"])
def test_after_a_gap_of_unknown_length_field_forecasts_nothing_for_a_day(field, cause):
    wet = MILLIVOLTS[LESSON:][:30] - MILLIVOLTS[LESSON:][:30].max() + DRY_AT - 1
    assert live(field, wet[:1], print_ms=HOUR_MS * (cause == "slow radio"))[0].packets
    if cause == "power cut":
        field.rtc.unlink()
    if cause == "damaged progress":
        flip(field.rtc, field.rtc.read_bytes().index(b"QPNP") + 300)
    assert [len(wake.packets) for wake in live(field, wet[1:])] == [0] * 24 + [1] * 5


def test_after_a_power_cut_field_still_says_to_water_now(field):
    field.rtc.unlink()
    assert live(field, [DRY_AT + 1])[0].stdout.endswith(f"  now {DRY_AT + 1}: water now\n")


def test_with_no_level_field_keeps_its_knowledge_and_gives_no_advice(field, library, objects):
    field.program = build_field(library, objects, field.folder)
    [wake] = live(field, [MILLIVOLTS[LESSON]])
    assert wake.stdout.endswith(" in 72 h\n") and wake.packets[0][4:7] == b"\xfe" * 3


def test_field_begins_a_lesson_over_knowledge_that_it_refuses(collecting, sleeper):
    sleeper.program = collecting.program
    sleeper.rtc.unlink()
    first, second = live(sleeper, MILLIVOLTS[:2])
    assert "another sensor" in first.stdout and second.stdout.endswith(": collecting the lesson\n")
    assert "refused" not in second.stdout


def test_field_takes_the_direction_that_is_stated(collecting, library, objects, tmp_path):
    board = collecting.copy(tmp_path / "board")
    flags = f"-DDRY_MILLIVOLTS={DRY_AT}", "-DWETTER=1"
    board.program = build_field(library, objects, tmp_path, *flags)
    live(board, MILLIVOLTS[LESSON - 10 : LESSON])
    stated, inferred = (forecaster_of(MILLIVOLTS[:LESSON], wetter) for wetter in (1, 0))
    assert (stated.sign, inferred.sign) == (1, -1) and stated.save() in board.flash.read_bytes()


def test_after_a_lesson_with_no_probe_field_learns_from_the_next(collecting, tmp_path):
    board = Sleeper(collecting.program, tmp_path)
    board.flash.write_bytes(b"\xff" * PARTITION_BYTES)
    assert "begins a new lesson" in live(board, [np.nan] * LESSON)[-1].stdout
    assert live(board, MILLIVOLTS[: LESSON + 1])[-1].packets
    assert forecaster_of(MILLIVOLTS[:LESSON]).save() in board.flash.read_bytes()


def test_a_probe_that_clips_gives_no_reading(field):
    [wake] = live(field, [3100])
    assert "3 V" in wake.stdout and not wake.packets


def test_the_sizes_in_the_header_are_those_of_the_largest_node_to_a_kibibyte():
    ffi, c, _ = load_library()
    sizes = []
    machines = (c.QP_VIBRATION, 3, RATE), (c.QP_SIGNALS, c.QP_MOST_CHANNELS, 1)
    for sensor in (*machines, (c.QP_SOIL, 1, 1 / 3600)):
        config, node = ffi.new("qp_node_config *", sensor), ffi.new("qp_node *")
        memory, size = ffi.new("char[]", c.QP_NODE_WATCHING_BYTES), ffi.new("uint32_t *")
        assert c.qp_node_open(node, config, memory, len(memory)) == c.QP_OK
        c.qp_node_save(node, c.QP_PROGRESS, size)
        purposes = (c.QP_FOR_TRAINING, c.QP_FOR_INFERENCE)
        sizes.append([*(c.qp_node_bytes(config, purpose) for purpose in purposes), size[0]])
    stated = [c.QP_NODE_LEARNING_BYTES, c.QP_NODE_WATCHING_BYTES, c.QP_NODE_PROGRESS_BYTES]
    assert stated == [-(-most // 1024) * 1024 for most in np.max(sizes, axis=0)]
    assert c.QP_NODE_WATCHING_BYTES <= 64 * 1024
