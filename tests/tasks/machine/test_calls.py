"""The node's calls, as a sketch makes them."""

import itertools
import struct
import zlib

import numpy as np
import pytest

from qapla.engine.descriptor import Descriptor
from qapla.engine.library import load_library
from qapla.tasks.machine import VIBRATION, MachineTask, SignalsTask
from qapla.tasks.machine.node import Node
from qapla.tasks.machine.simulated import simulated_machine, simulated_motor
from support.decoder import decode, needs_node
from tools.write_presets import PRESETS_FILE, presets_source

ffi, c, _ = load_library()
SENSORS = {
    "vibration": {"kind": c.QP_VIBRATION, "channels": 3, "rate": 200, "lesson_frames": 300},
    "signals": {"kind": c.QP_SIGNALS, "channels": 3, "rate": 1, "lesson_frames": 300},
}
LESSONS = {"vibration": simulated_machine(97)[:19_232], "signals": simulated_motor(300)}
LATER = {
    "vibration": [simulated_machine(20, fault, 2).values for fault in (None, "imbalance", None)],
    "signals": [simulated_motor(100, fault, 2).values for fault in (None, "hot", None)],
}
each_sensor = pytest.mark.parametrize("sensor", SENSORS)


class Sketch:
    def __init__(self, sensor, purpose=c.QP_FOR_TRAINING, **changes):
        self.config = ffi.new("qp_node_config *", SENSORS[sensor] | changes)
        self.size, self.node = c.qp_node_bytes(self.config, purpose), ffi.new("qp_node *")
        self.memory = ffi.from_buffer(bytearray(b"\xff" * (self.size + 3)))
        self.opened = c.qp_node_open(self.node, self.config, self.memory + 3, self.size)
        self.scores, self.packets = [], []

    def note(self, news):
        if news & c.QP_VERDICT:
            self.scores.append(self.node.verdict.score)
        if news & c.QP_PACKET:
            self.packets.append(bytes(self.node.packet))
        return news

    def add(self, *parts):
        for reading in np.concatenate(parts).astype(np.float32):
            news = self.note(c.qp_node_add(self.node, ffi.from_buffer("float[]", reading)))
            if news & c.QP_LESSON_COMPLETE:
                self.result = self.learn()
        return self

    def learn(self):
        while (result := c.qp_node_learn(self.node)) == c.QP_BUSY:
            pass
        return result

    def save(self, part):
        size = ffi.new("uint32_t *")
        return bytes(ffi.buffer(ffi.cast("char *", c.qp_node_save(self.node, part, size)), size[0]))

    def load(self, saved):
        return c.qp_node_load(self.node, saved, len(saved))

    @property
    def state(self):
        return self.save(c.QP_KNOWLEDGE), self.save(c.QP_PROGRESS)


def taught(sensor):
    return Sketch(sensor).add(LESSONS[sensor].values)


def test_the_built_in_presets_are_the_recipes():
    assert PRESETS_FILE.read_text("utf-8") == presets_source(), "run `make format`"


@pytest.mark.parametrize("task", [MachineTask(), SignalsTask()], ids=lambda task: task.name)
def test_a_node_alone_learns_what_a_run_does(task):
    readings = task.split(LESSONS[task.name])
    engine = task.engine(task.presets[0], readings)
    node = Node(engine.recipe, readings)
    node.learn(readings.healthy, engine.train().best_weights)
    assert taught(task.name).save(c.QP_KNOWLEDGE) == node.save()


@each_sensor
def test_a_node_resumes_exactly_from_any_moment(sensor):
    """In its lesson, in a frame, in an event and while it is being taught."""
    values = np.concatenate([LESSONS[sensor].values, *LATER[sensor], *LATER[sensor]])
    asked_at = len(values) * 4 // 5
    unbroken = Sketch(sensor).add(values[:asked_at])
    unbroken.note(c.qp_node_accept(unbroken.node, 22))
    unbroken.add(values[asked_at:])

    scores, packets, sketch = [], [], Sketch(sensor)
    cuts = sorted({*np.linspace(0, len(values), 62, dtype=int), asked_at})
    for first, end in itertools.pairwise(cuts):
        saved, is_watching = sketch.state, sketch.node.has_learned
        sketch = Sketch(sensor, c.QP_FOR_INFERENCE if is_watching else c.QP_FOR_TRAINING)
        assert [sketch.load(part) for part in saved] == [c.QP_OK, c.QP_OK]
        if first == asked_at:
            sketch.note(c.qp_node_accept(sketch.node, 22))
        sketch.add(values[first:end])
        scores, packets = scores + sketch.scores, packets + sketch.packets
    assert (scores, packets, sketch.state) == (unbroken.scores, unbroken.packets, unbroken.state)
    assert len(packets) >= 2


@needs_node
def test_a_fault_sends_two_packets_and_each_day_one():
    sketch = taught("signals").add(*LATER["signals"])
    sketch.note(c.qp_node_skip(sketch.node, 86400 - 601))
    assert len(sketch.packets) == 2
    sketch.add(LATER["signals"][0][:1])
    began, ended, day = (each["data"] for each in decode(sketch.packets))
    peak = pytest.approx(max(sketch.scores), abs=0.005)
    assert began | {"kind": "event_ended", "peak": peak, "seconds": ended["seconds"]} == ended
    assert (began["kind"], began["channel"], began["change"]) == ("event_began", 1, "higher")
    assert 100 <= ended["seconds"] <= 116
    assert (day["highest_score"], day["verdicts"]) == (peak, len(sketch.scores))
    assert day["mean_score"] == pytest.approx(np.mean(sketch.scores), abs=0.005)
    assert (day["events"], day["days"], day["in_event"], day["has_learned"]) == (1, 1, False, True)


def test_what_is_asked_to_be_learned_is_not_the_fault_before_it():
    healthy, hot, _ = LATER["signals"]
    sketch, faster = taught("signals").add(hot), healthy + np.array([0, 0, 300])
    assert sketch.note(c.qp_node_accept(sketch.node, 60)) == c.QP_PACKET
    verdicts = len(sketch.scores)
    sketch.add(faster[:61])
    assert len(sketch.scores) == verdicts and not sketch.node.is_being_taught
    assert max(sketch.add(faster[61:]).scores[verdicts:]) < 1 < sketch.add(hot).scores[-1]


def test_with_no_event_there_is_nothing_to_accept():
    sketch = taught("signals").add(LATER["signals"][0])
    before = sketch.state
    for seconds in (0, -1, float("nan"), float("inf")):
        assert c.qp_node_accept(sketch.node, seconds) == 0
    assert sketch.state == before


@each_sensor
def test_no_window_spans_a_gap_and_no_reading_gives_a_score_that_is_no_number(sensor):
    healthy, sketch = LATER[sensor][0], taught(sensor)
    whole = len(taught(sensor).add(healthy).scores)
    sketch.add(healthy, np.full((500, 3), np.nan), healthy)
    c.qp_node_skip(sketch.node, 60)
    assert 3 * whole - 1 <= len(sketch.add(healthy).scores) <= 3 * whole and not sketch.packets
    wild = np.random.default_rng(0).choice([0, 1e-38, -1e12, 1e12], (len(healthy), 3))
    assert np.isfinite(sketch.add(wild, wild[:, ::-1], wild * 1e20).scores).all()
    assert sketch.node.event.is_under_way


def test_a_lesson_that_fails_says_why_and_another_begins():
    sketch = Sketch("signals").add(LESSONS["signals"].values[:50])
    assert sketch.learn() == c.QP_ERR_INVALID and b"too few" in ffi.string(sketch.node.why)
    sketch.add(LESSONS["signals"].values)
    assert sketch.save(c.QP_KNOWLEDGE) == taught("signals").save(c.QP_KNOWLEDGE)


def test_a_node_with_only_the_memory_to_watch_cannot_learn():
    sketch = Sketch("signals", c.QP_FOR_INFERENCE).add(LATER["signals"][0][:1])
    assert sketch.result == c.QP_ERR_MEMORY and sketch.size <= 64 << 10
    assert (
        c.qp_node_open(sketch.node, sketch.config, sketch.memory, sketch.size - 1) == sketch.result
    )


@pytest.mark.parametrize(
    "change",
    [
        {"kind": 2},
        {"channels": 0},
        {"channels": 17},
        {"rate": 0},
        {"rate": float("nan")},
        {"lesson_frames": 127},
        {"lesson_frames": 1537},
        {"spectra": 2},
        {"model": load_library().model(Descriptor(VIBRATION, 1))},
    ],
    ids=lambda change: next(iter(change)),
)
def test_an_invalid_configuration_is_refused(change):
    sketch = Sketch("signals", **change)
    assert (sketch.size, sketch.opened) == (0, c.QP_ERR_INVALID) and ffi.string(sketch.node.why)


def resealed(saved, offset, word):
    changed = saved[:offset] + struct.pack("<I", word) + saved[offset + 4 :]
    return changed[:12] + struct.pack("<I", zlib.crc32(changed[16:])) + changed[16:]


def test_what_is_damaged_or_belongs_elsewhere_is_refused_and_changes_nothing():
    sketch = taught("signals").add(*LATER["signals"])
    knowledge, progress = before = sketch.state
    other = Sketch("signals").add(simulated_motor(300, seed=9).values)
    flipped = knowledge[:-1] + bytes([knowledge[-1] ^ 1])
    refused = {
        c.QP_ERR_DAMAGED: [b"", b"\xff" * 64, knowledge[:-1], flipped, resealed(knowledge, 44, 65)],
        c.QP_ERR_VERSION: [resealed(knowledge, 4, 2), resealed(progress, 4, 2)],
        c.QP_ERR_INVALID: [
            other.save(c.QP_PROGRESS),
            Sketch("signals", rate=2).save(c.QP_KNOWLEDGE),
            Sketch("vibration").save(c.QP_KNOWLEDGE),
        ],
    }
    for error, parts in refused.items():
        assert [sketch.load(part) for part in parts] == [error] * len(parts)
    assert sketch.state == before and sketch.load(knowledge + b"\xff" * 99) == c.QP_OK


@pytest.mark.parametrize("away", ["asleep", "missing"])
def test_teaching_ends_on_time_even_if_no_readings_came(away):
    (healthy, hot, _), sketch = LATER["signals"], taught("signals")
    c.qp_node_accept(sketch.node, 60)
    sketch.add(healthy[:10], np.full((60 * (away == "missing"), 3), np.nan))
    c.qp_node_skip(sketch.node, 60 * (away == "asleep"))
    assert not sketch.node.is_being_taught and min(sketch.add(hot).scores) > 1


def test_even_a_moment_of_teaching_is_enough_for_a_state():
    sketch, louder = taught("vibration"), simulated_machine(60, "imbalance", 3).values
    c.qp_node_accept(sketch.node, 1)
    assert max(sketch.add(louder).scores) < 1


def test_only_a_sensor_that_does_not_move_is_stuck():
    healthy, sketch = LATER["vibration"][0], taught("vibration")
    for at in range(0, 640, 9):
        sketch.add(np.full((1, 3), np.nan), healthy[at : at + 70])
        assert not sketch.node.is_stuck
    assert sketch.add(np.ones((300, 3))).node.is_stuck


def test_no_call_out_of_turn_spoils_a_node():
    sketch = Sketch("signals", lesson_frames=400).add(LESSONS["signals"].values)
    progress = sketch.save(c.QP_PROGRESS)
    assert c.qp_node_learn(sketch.node) == c.QP_BUSY and sketch.load(progress) == c.QP_ERR_INVALID
    assert sketch.learn() == c.QP_OK
    watcher = Sketch("signals", c.QP_FOR_INFERENCE)
    assert watcher.load(sketch.save(c.QP_KNOWLEDGE)) == c.QP_OK and c.qp_node_check(watcher.node)
